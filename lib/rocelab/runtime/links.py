"""The lab's interfaces, through pyroute2.

A port is two interfaces in its node. `ethN` is the wire, and belongs to the engine. `EthernetN` is the twin
that the kernel and FRR see; its far end, `pN`, lies in the lab's own namespace. The ports of a VLAN
or a PortChannel share one twin.
"""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from pyroute2 import IPRoute, NetlinkDumpInterrupted, NetlinkError

from rocelab.engine.settings import Route
from rocelab.fabric.model import Fabric, Node, Port, show_mac
from rocelab.fabric.routes import connected_routes, weighted
from rocelab.runtime import linux

WIRE_MTU = 9216
_IFF_LOWER_UP = 0x1_0000
_MAIN_TABLE = 254
_UNICAST = 1
_ON_LINK = 4


def _sysctl(name: str, value: int) -> None:
    path = Path("/proc/sys/net", name)
    if path.exists():  # a kernel may lack IPv6
        path.write_text(str(value))


def _silence() -> None:
    """No interface should speak unasked."""
    for scope in ("all", "default"):
        _sysctl(f"ipv6/conf/{scope}/disable_ipv6", 1)
        _sysctl(f"ipv4/conf/{scope}/rp_filter", 0)


def hub_name(members: list[Port]) -> str:
    return f"p{members[0].number}"


def _dump(request: Callable[..., Iterable[Any]], **filters: int) -> list[Any]:
    while True:
        with suppress(NetlinkDumpInterrupted):  # the table changed while it was read
            return list(request("dump", **filters))


class Links:
    def __init__(self, fabric: Fabric, net_fds: Mapping[str, int]) -> None:
        self.fabric = fabric
        self.net_fds = net_fds
        self.home_fd = os.open("/proc/self/ns/net", os.O_RDONLY)
        self.wire_indexes: dict[int, int] = {}  # by port number
        self.hub_indexes: dict[tuple[str, str], int] = {}  # by node and interface
        self.twins: dict[str, dict[int, list[Port]]] = {}  # by node and the twin's index, its ports

    @contextmanager
    def netlink(self, node: str | None) -> Iterator[Any]:
        with linux.inside(self.home_fd if node is None else self.net_fds[node]), IPRoute() as netlink:
            yield netlink

    def create_wires(self) -> None:
        for fd in self.net_fds.values():
            with linux.inside(fd):
                _silence()
        with self.netlink(None) as netlink:
            for near, far in zip(self.fabric.ports[::2], self.fabric.ports[1::2], strict=True):
                ends = [{"ifname": port.wire, "net_ns_fd": self.net_fds[port.node]} for port in (near, far)]
                netlink.link("add", kind="veth", peer=ends[1], **ends[0])

    def furnish(self, node: Node) -> None:
        """Give a node whose wires exist its twins, addresses and, for a host, its default route."""
        _silence()
        interfaces = node.interfaces
        with self.netlink(node.name) as netlink:  # the kernel may not yet have removed an earlier engine's twins
            for name in interfaces.keys() & {name for _, name in socket.if_nameindex()}:
                with suppress(NetlinkError):
                    netlink.link("del", ifname=name)
        with self.netlink(None) as netlink:
            for name, members in interfaces.items():
                twin = {"ifname": name, "net_ns_fd": self.net_fds[node.name], "address": show_mac(members[0].mac)}
                netlink.link("add", kind="veth", ifname=hub_name(members), mtu=WIRE_MTU, state="up", peer=twin)
                self.hub_indexes[node.name, name] = socket.if_nametoindex(hub_name(members))
        with self.netlink(node.name) as netlink:
            _silence()
            _sysctl("ipv4/ip_forward", int(node.role != "host"))
            _sysctl("ipv4/icmp_errors_use_inbound_ifaddr", 1)
            _sysctl("ipv4/icmp_ratelimit", 0)
            netlink.link("set", index=1, state="up")
            if node.loopback:
                netlink.addr("replace", index=1, address=str(node.loopback), prefixlen=32)
            for port in node.ports:
                wire = self.wire_indexes[port.number] = socket.if_nametoindex(port.wire)
                netlink.link("set", index=wire, mtu=WIRE_MTU, arp=False, state="up")
            twins = self.twins[node.name] = {socket.if_nametoindex(name): ports for name, ports in interfaces.items()}
            for index, (port, *_) in twins.items():
                netlink.link("set", index=index, mtu=9100, state="up")
                linux.stop_checksum_offload(port.interface)
                if node.role != "host":
                    netlink.addr("add", index=index, address=str(port.address), prefixlen=port.prefix_length)
                    continue
                # The engine bridges nothing, so a host reaches even its own VLAN through the switch's address.
                gateway, in_vlan = str(self.fabric.peer(port).address), self.fabric.peer(port).in_vlan
                netlink.addr(
                    "add", index=index, address=str(port.address), prefixlen=32 if in_vlan else port.prefix_length
                )
                netlink.route("add", dst="0.0.0.0/0", gateway=gateway, oif=index, flags=_ON_LINK if in_vlan else 0)

    def set_wire(self, link: int, up: bool) -> None:
        port = self.fabric.ports[2 * link]
        with self.netlink(port.node) as netlink:
            netlink.link("set", index=self.wire_indexes[port.number], state="up" if up else "down")

    def set_twins(self, link: int, down_links: frozenset[int]) -> None:
        """Give or take the carrier that FRR sees at the two ends of this link."""
        with self.netlink(None) as netlink:
            for port in self.fabric.ports[2 * link : 2 * link + 2]:
                members = self.fabric.nodes[port.node].interfaces[port.interface]
                state = "down" if all(member.link in down_links for member in members) else "up"
                netlink.link("set", index=self.hub_indexes[port.node, port.interface], state=state)

    def dead_wires(self, node: Node) -> set[int]:
        """The links of this node that have no carrier."""
        with self.netlink(node.name) as netlink:
            alive = {link["index"] for link in _dump(netlink.link) if link["flags"] & _IFF_LOWER_UP}
        return {port.link for port in node.ports if self.wire_indexes[port.number] not in alive}

    def routes(self, switch: Node, down_links: frozenset[int]) -> list[Route]:
        """What the kernel would forward by, as port indexes."""
        fabric = self.fabric
        live = {
            index: [p for p in ports if p.link not in down_links] for index, ports in self.twins[switch.name].items()
        }
        best: dict[tuple[int, int], tuple[int, tuple[int, ...]]] = {}
        with self.netlink(switch.name) as netlink:
            for route in _dump(netlink.route, family=socket.AF_INET, table=_MAIN_TABLE):
                prefix = int(IPv4Address(route.get("dst") or 0)), route["dst_len"]
                hops = [(hop.get("oif"), hop.get("gateway")) for hop in route.get("multipath") or [route]]
                ports = [
                    port
                    for index, gateway in hops
                    for port in live.get(index, ())
                    if not port.in_vlan or gateway in (None, str(fabric.peer(port).address))
                ]
                if route["type"] != _UNICAST:  # a blackhole
                    found = [Route(*prefix, ())]
                elif ports and hops[0][1] is None and prefix == (ports[0].subnet, ports[0].prefix_length):
                    found = connected_routes(fabric, ports)
                else:
                    found = [Route(*prefix, weighted(fabric, ports))] if ports else []
                for each in found:
                    key, choice = (each.network, each.length), (route.get("priority") or 0, each.ports)
                    best[key] = min(best.get(key, choice), choice)
        return sorted(Route(*key, ports) for key, (_, ports) in best.items())
