"""Nodes, ports and links. A port's number is the one the engine gives it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network
from typing import Literal

from rocelab.errors import suggest

Role = Literal["host", "leaf", "spine", "core", "switch", "router"]


@dataclass(frozen=True)
class Port:
    """The two ends of link n are ports 2n and 2n + 1. The ports of one interface share its address."""

    number: int
    node: str
    index: int  # among its node's ports, in the order of their numbers, as the engine counts them
    address: IPv4Address
    speed_mbps: int
    delay_ps: int
    given_name: str | None = None
    member_of: str | None = None  # a VLAN or a PortChannel
    prefix_length: int = 31
    has_session: bool = True  # whether this end would speak BGP with a switch at the other

    @property
    def name(self) -> str:
        return self.given_name or f"Ethernet{4 * self.index}"

    @property
    def interface(self) -> str:
        return self.member_of or self.name

    @property
    def in_vlan(self) -> bool:
        return self.interface.startswith("Vlan")

    @property
    def subnet(self) -> int:
        return int(self.address) >> 32 - self.prefix_length << 32 - self.prefix_length

    @property
    def wire(self) -> str:
        return f"eth{self.index + 1}"

    @property
    def link(self) -> int:
        return self.number // 2

    @property
    def mac(self) -> int:
        return 0x0200 << 32 | int(self.address)


@dataclass
class Node:
    name: str
    role: Role
    asn: int = 0
    loopback: IPv4Address | None = None
    networks: tuple[IPv4Network, ...] = ()  # they cover every host on this switch
    ports: list[Port] = field(default_factory=list)
    group: int = 0  # of a Dragonfly, from 1
    network: str = "compute"  # or storage, or inband
    server: int = 0  # of a server's NIC, from 1
    slot: int = 0  # among the compute NICs of that server
    allows_own_as: bool = False  # once in a path
    min_links: dict[str, int] = field(default_factory=dict)  # by PortChannel
    frr_conf: str | None = None  # the user's own
    is_supplied: bool = False  # it stands in for a neighbour that the user's files only name

    @property
    def interfaces(self) -> dict[str, list[Port]]:
        members: dict[str, list[Port]] = {}
        for port in self.ports:
            members.setdefault(port.interface, []).append(port)
        return members

    @property
    def announced(self) -> list[IPv4Network]:
        own = [IPv4Network(self.loopback)] if self.loopback else []
        return [*self.networks, *own]


@dataclass
class Fabric:
    nodes: dict[str, Node]
    ports: list[Port]
    is_imported: bool = False
    needs_frr: str | None = None  # why its routes cannot be computed
    told_links: frozenset[int] = frozenset()  # whose length is known only from CABLE_LENGTH
    networks: tuple[str, ...] = ("compute",)
    gpus_per_nic: int = 1
    nvlink_mbps: int = 1
    nvlink_latency_ps: int = 0

    @cached_property
    def servers(self) -> dict[str, list[str]]:
        """By name, the hosts that are its compute NICs."""
        return {
            name: [h for h in hosts if self.nodes[h].network == "compute"] for name, hosts in self.server_nics.items()
        }

    @cached_property
    def server_nics(self) -> dict[str, list[str]]:
        """The same, with those on the other networks."""
        found: dict[str, list[str]] = {}
        for host in (host for host in self.hosts if host.server):
            found.setdefault(f"server{host.server}", []).append(host.name)
        return found

    @cached_property
    def hosts(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.role == "host"]

    @cached_property
    def switches(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.role != "host"]

    def peer(self, port: Port) -> Port:
        return self.ports[port.number ^ 1]

    @property
    def is_dragonfly(self) -> bool:
        return self.switches[0].group > 0

    def is_global(self, port: Port) -> bool:
        near, far = self.nodes[port.node].group, self.nodes[self.peer(port).node].group
        return 0 < near != far > 0

    def unusable(self, down_links: Set[int]) -> frozenset[int]:
        """With the other members of the PortChannels that these take below their min_links."""
        found = set(down_links)
        for node in (node for node in self.switches if node.min_links):
            for name, members in node.interfaces.items():
                if sum(port.link not in down_links for port in members) < node.min_links.get(name, 0):
                    found.update(port.link for port in members)
        return frozenset(found)

    def with_delays(self, delays_ps: Mapping[int, int]) -> Fabric:
        """A copy in which these links have other lengths."""
        ports = [replace(port, delay_ps=delays_ps.get(port.link, port.delay_ps)) for port in self.ports]
        nodes = {name: replace(node, ports=[ports[p.number] for p in node.ports]) for name, node in self.nodes.items()}
        return replace(self, nodes=nodes, ports=ports)

    def links_between(self, first: str, second: str) -> list[int]:
        near, far = (find_node(name, self.nodes) for name in (first, second))
        links = [port.link for port in self.nodes[near].ports if self.peer(port).node == far]
        if not links:
            neighbours = dict.fromkeys(self.peer(port).node for port in self.nodes[near].ports)
            raise ValueError(f"{near} has no link to {far}; its neighbours are {show_nodes(neighbours)}")
        return links


def show_mac(mac: int) -> str:
    return mac.to_bytes(6, "big").hex(":")


def find_node(name: str, known: dict[str, Node] | dict[str, None]) -> str:
    if name.lower() not in known:
        raise ValueError(f"{name!r} is not one of {show_nodes(known)}")
    return name.lower()


def select(patterns: Iterable[str], known: dict[str, None], groups: Mapping[str, list[str]] | None = None) -> list[str]:
    """Expand `host3`, `host5-12`, `host5-host12`, `spine*` and `all`, in the order written.

    `groups` are the servers, which stand for their hosts.
    """
    chosen: dict[str, None] = {}
    for pattern in patterns:
        if groups and pattern.strip().lower().startswith("server"):
            names = [name for group in _expanded(pattern, dict.fromkeys(groups)) for name in groups[group]]
        else:
            names = _expanded(pattern, known)
        for name in names:
            if find_node(name, known) in chosen:
                raise ValueError(f"{name} is named twice; keep one")
            chosen[name] = None
    return list(chosen)


def _expanded(pattern: str, known: dict[str, None]) -> list[str]:
    text = pattern.lower().replace(" ", "")
    span = re.fullmatch(r"([a-z0-9_-]{0,62}[a-z_-])([0-9]{1,9})(?:-|\.\.|\N{EN DASH})(?:\1)?([0-9]{1,9})", text)
    if span and text not in known:
        first, last = int(span[2]), int(span[3])
        if first > last:
            raise ValueError(f"{pattern!r} runs backwards; write {span[1]}{last}-{first}")
        find_node(f"{span[1]}{last:0{len(span[2])}}", known)
        return [find_node(f"{span[1]}{number:0{len(span[2])}}", known) for number in range(first, last + 1)]
    if text != "all" and not text.endswith("*"):
        return [find_node(text, known)]
    if not (names := [name for name in known if text == "all" or name.startswith(text[:-1])]):
        raise ValueError(f"{pattern!r} matches nothing; {suggest(text, known)}")
    return names


def show_nodes(names: Iterable[str]) -> str:
    """The reverse of `select`: host1, host2, host3 as host1-3."""
    spans: list[list[str]] = []  # stem, first number, last number
    for name in names:
        stem = name.rstrip("0123456789")
        digits, last = name[len(stem) :], spans[-1][2] if spans and spans[-1][0] == stem else ""
        if last and digits == f"{int(last) + 1:0{len(last)}}":
            spans[-1][2] = digits
        else:
            spans.append([stem, digits, digits])
    return ", ".join(stem + first + (f"-{last}" if last != first else "") for stem, first, last in spans)


def show_numbers(numbers: Iterable[int]) -> str:
    """3, 4, 5, 9 as 3-5, 9."""
    return show_nodes(map(str, sorted(numbers))) or "none"
