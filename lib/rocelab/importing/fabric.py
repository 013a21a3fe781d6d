"""Builds the fabric of a `kind: sonic` topology."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Network
from itertools import count

from rocelab import units
from rocelab.errors import InputError
from rocelab.fabric.builder import DEFAULT_DELAY_PS, DEFAULT_SPEED_MBPS, TOP_ASN, refine
from rocelab.fabric.generate import override_links
from rocelab.fabric.model import Fabric, Node, Port
from rocelab.importing.addressing import Addressed, Addressing
from rocelab.importing.containerlab import ClabFile
from rocelab.importing.files import SwitchFiles, read_fabric_files, read_switch_files
from rocelab.importing.wiring import End, Wiring, from_neighbours
from rocelab.sonic.documents import metres, natural, told_cables, with_ports
from rocelab.sonic.read_routing import Routing, is_interface_name
from rocelab.spec.fields import Problems
from rocelab.spec.sources import paths_from
from rocelab.spec.topology import MAX_HOSTS, MAX_LINKS, Sonic
from rocelab.spec.tree import Table


@dataclass(frozen=True)
class Imported:
    """What a fabric's switches start from. Empty for a generated one."""

    files: Mapping[str, SwitchFiles]
    copies: Mapping[str, str]  # by supplied switch, the one whose QoS it takes
    assumed: Mapping[str, Mapping[str, None]]  # by assumption, the nodes
    unmodelled: Mapping[str, Mapping[str, None]]


def import_fabric(topology: Sonic, tree: Table) -> tuple[Fabric, Imported]:
    clab = ClabFile(paths_from(tree["wiring"])[0]) if topology.wiring else None
    if topology.files or clab is None:
        files, skipped = read_fabric_files(paths_from(tree["files"]))
    else:
        skipped = []
        files = {name: read_switch_files(paths, name) for name, paths in clab.config_files().items()}
    routings, filled_in, problems = {}, {}, Problems()
    for name, switch in files.items():
        data, filled_in[name] = with_ports(switch.data, topology.speed_mbps or DEFAULT_SPEED_MBPS)
        files[name] = replace(switch, data=data)
        with problems:
            routings[name] = Routing(data, switch.source)
    problems.check()

    wiring = clab.wiring(routings) if clab else from_neighbours(routings)
    unmodelled: dict[str, dict[str, None]] = {}
    for name in skipped:
        wiring.assume(name, "is no switch's whole config, and is left out")
    for name, routing in routings.items():
        for what in (*filled_in[name], *routing.database.assumed):
            wiring.assume(name, what)
        for what in routing.unmodelled:
            unmodelled.setdefault(what, {})[name] = None
    _settle_hosts(wiring, routings, topology.hosts_per_neighbour)
    if not 1 <= len(wiring.cables) <= MAX_LINKS + MAX_HOSTS:
        cause = "has too many links" if wiring.cables else "has no link: no port is up and leads anywhere"
        raise InputError(f"{tree.place}: topology: {cause}; check PORT admin_status, DEVICE_NEIGHBOR and INTERFACE")
    fabric = _Builder(topology, routings, wiring).build()
    before = list(fabric.ports)
    override_links(fabric, topology, tree)
    fabric.told_links -= {port.link for port in fabric.ports if port is not before[port.number]}
    for name in (name for name in files if name in fabric.nodes):
        told = told_cables(files[name].data)
        for port in (port for port in fabric.nodes[name].ports if port.link in fabric.told_links):
            is_told = metres(told.get(port.name))
            wiring.assume(
                name, "cables are as long as CABLE_LENGTH says" if is_told else "cables of no stated length are 5m"
            )
    for name in (name for name in files if name in fabric.nodes and files[name].frr_conf is not None):
        _take_routing(fabric, name, files[name])
        for section in re.findall(r"^(bfd|vrf|pbr-map|segment-routing)\b", str(files[name].frr_conf), re.MULTILINE):
            unmodelled.setdefault(f"frr.conf's {section}", {})[name] = None
    for name, what in clab.ignored if clab else ():
        unmodelled.setdefault(what, {})[name] = None
    return fabric, Imported(files, wiring.supplied, wiring.assumed, unmodelled)


def _take_routing(fabric: Fabric, name: str, files: SwitchFiles) -> None:
    if re.search(r"^\s*neighbor\s+\S+\s+interface\b", str(files.frr_conf), re.MULTILINE):
        raise InputError(
            f"{files.source}: its frr.conf has unnumbered BGP, which needs IPv6 and is not modelled; "
            "leave that file out, and numbered sessions are supplied"
        )
    if other := re.search(r"^\s*router\s+(?!bgp\b)(\w+)", str(files.frr_conf), re.MULTILINE):
        raise InputError(f"{files.source}: its frr.conf has router {other[1]}; only BGP and static routes are modelled")
    fabric.nodes[name].frr_conf = files.frr_conf
    fabric.needs_frr = fabric.needs_frr or f"{name} has its own frr.conf"


def _settle_hosts(wiring: Wiring, routings: Mapping[str, Routing], hosts_per_neighbour: int) -> None:
    """A host has one NIC. Supplied switches get hosts, so that traffic can cross the links to them."""
    kept: dict[object, tuple[End, End]] = {}
    for position, cable in enumerate(wiring.cables):
        near, far = cable if cable[0].node in wiring.switches else cable[::-1]
        channel = routings[near.node].channels.get(near.port) if near.port else None
        if any(end.port in routings[end.node].shut for end in cable if end.port):
            wiring.assume(near.node, "the members of a PortChannel that is down are left out")
        elif channel and far.node not in wiring.switches:
            if kept.setdefault((near.node, channel), (near, far)) != (near, far):
                wiring.assume(near.node, "a PortChannel to a host uses its first member only")
        else:
            kept[position] = (near, far)
    links = Counter(far.node for _, far in kept.values() if far.node not in wiring.switches)
    taken = {end.node for cable in kept.values() for end in cable}
    wiring.cables = []

    def fresh(stem: str) -> End:
        name = next(name for number in count(1) if (name := f"{stem}{number}") not in taken)
        taken.add(name)
        return End(name)

    for near, far in kept.values():
        if links[far.node] > 1:
            wiring.assume(far.node, "has several links, and is one host for each: NAME-nic1, NAME-nic2")
        wiring.cables.append((near, fresh(f"{far.node}-nic") if links[far.node] > 1 else far))
    for name in wiring.supplied:
        wiring.assume(name, f"has no file, so it is supplied, with its neighbour's QoS and {hosts_per_neighbour} hosts")
        wiring.cables += [(End(name), fresh(f"{name}-host")) for _ in range(hosts_per_neighbour)]


class _Builder:
    def __init__(self, topology: Sonic, routings: Mapping[str, Routing], wiring: Wiring) -> None:
        self.topology = topology
        self.routings = routings
        self.wiring = wiring
        self.addressing = Addressing(routings, wiring)
        self.cables = self.addressing.cables()
        self.told = {name: told_cables(routing.database.data) for name, routing in routings.items()}
        self.fabric = Fabric({}, [], is_imported=True)
        self.speeds_mbps: dict[str, int] = {}  # of each node's first link

    def build(self) -> Fabric:
        fabric, wiring = self.fabric, self.wiring
        self.add_nodes()
        told_links = []
        for link, cable in enumerate(self.cables):
            told_links += [link] if self.connect(*cable) else []
        fabric.told_links = frozenset(told_links)
        announcers: dict[IPv4Network, str] = {}
        for switch in fabric.switches:
            self.announce(switch)
            for network in switch.announced:
                if (other := announcers.setdefault(network, switch.name)) != switch.name:
                    fabric.needs_frr = f"{other} and {switch.name} both announce {network}"
                    wiring.assume(switch.name, f"its {network} is not bridged to {other}'s; MC-LAG is not modelled")
        return fabric

    def add_nodes(self) -> None:
        nodes, wiring = self.fabric.nodes, self.wiring
        asns = {name: routing.asn for name, routing in self.routings.items() if routing.asn}
        for near, far in (ends for cable in self.cables for ends in (cable, cable[::-1])):
            peer = self.routings[near.end.node].peers.get(far.address.ip) if near.end.port else None
            if peer and peer.asn:
                asns.setdefault(far.end.node, peer.asn)
        free_asns = (asn for asn in count(TOP_ASN + 1) if asn not in asns.values())
        edges = {near.end.node for near, far in self.cables if far.end.node not in wiring.switches}
        for name in wiring.switches:
            routing = self.routings.get(name)
            written = routing.addresses.get("Loopback0") if routing else None
            nodes[name] = Node(
                name,
                "leaf" if name in edges and name not in wiring.supplied else "spine",
                asns.get(name) or next(free_asns),
                written.ip if written else self.addressing.new_subnet()[0],
                allows_own_as=bool(routing and routing.allows_own_as),
                is_supplied=name in wiring.supplied,
            )
            if routing is None and name not in wiring.supplied:
                wiring.assume(name, "has no file, so its addresses, BGP and QoS are generated")
        asns_supplied = Counter(nodes[name].asn for name in wiring.supplied)
        for name in (name for name in wiring.supplied if asns_supplied[nodes[name].asn] > 1):
            wiring.assume(name, "share an AS, so the hosts behind one cannot reach those behind another")
        hosts = [far.end.node for _, far in self.cables if far.end.node not in wiring.switches]
        nodes |= {name: Node(name, "host") for name in sorted(hosts, key=natural)}

    def connect(self, near: Addressed, far: Addressed) -> bool:
        """Returns whether the cable's length is CABLE_LENGTH's."""
        fabric, topology = self.fabric, self.topology
        to_host = far.end.node not in self.wiring.switches
        levels = (topology, topology.host_links if to_host else topology.fabric_links)
        written = [(side.end, side.end.port) for side in (near, far) if side.end.port]
        speeds = [
            self.routings[end.node].database.table("PORT")[port].number("speed", None, 1, 1_600_000)
            for end, port in written
        ]
        if len(set(speeds)) > 1:
            raise InputError(
                f"{self.routings[near.end.node].database.source}: PORT|{near.end.port} speed: is {speeds[0]}, but "
                f"{far.end.node} {far.end.port} at the other end has {speeds[1]}; make them agree"
            )
        told_m = max((metres(self.told[end.node].get(port)) or 0 for end, port in written), default=0)
        is_stated = any(level.cable_ps is not None or level.delay_ps is not None for level in levels)
        for own, other in ((near, far), (far, near)):
            if own.end.port and not is_interface_name(own.end.port):
                source = self.routings[own.end.node].database.source
                raise InputError(f"{source}: PORT|{own.end.port[:40]}: cannot name a port; use a name like Ethernet0")
            port = Port(
                len(fabric.ports),
                own.end.node,
                len(fabric.nodes[own.end.node].ports),
                own.address.ip,
                self.speeds_mbps.get(near.end.node, DEFAULT_SPEED_MBPS),
                units.parse_cable_ps(f"{min(told_m, 2_000_000)}m") or DEFAULT_DELAY_PS,
                own.end.port or self.name_port(own.end),
                own.interface,
                own.address.network.prefixlen,
                to_host or self.has_session(own, other),
            )
            for level in levels:
                port = refine(port, level)
            fabric.ports.append(replace(port, speed_mbps=speeds[0]) if speeds else port)
            node = fabric.nodes[port.node]
            node.ports.append(fabric.ports[-1])
            if own.interface and own.end.port and not to_host:
                node.min_links |= {k: v for k, v in self.routings[port.node].min_links.items() if k == own.interface}
        if speeds and far.end.node in self.wiring.supplied:
            self.speeds_mbps.setdefault(far.end.node, speeds[0])
        return bool(written) and not is_stated

    def name_port(self, end: End) -> str | None:
        """A supplied switch's port has the name that its neighbour knows it by."""
        node = self.fabric.nodes[end.node]
        if not node.is_supplied:
            return None
        taken = {port.name for port in node.ports}
        if end.label and is_interface_name(end.label) and end.label not in taken:
            return end.label
        return next(name for number in count(0, 4) if (name := f"Ethernet{number}") not in taken)

    def has_session(self, own: Addressed, other: Addressed) -> bool:
        name, far = own.end.node, self.fabric.nodes[other.end.node]
        routing = self.routings.get(name)
        peer = routing.peers.get(other.address.ip) if routing else None
        cause = None
        if own.address.network != other.address.network:
            cause = f"{own.address} and {other.address} are not in one subnet"
        elif routing is None or own.is_supplied:
            pass
        elif not routing.peers:
            self.wiring.assume(name, "has no numbered BGP neighbours, so it speaks eBGP with each switch next to it")
        elif peer is None:
            cause = f"BGP_NEIGHBOR has no {other.address.ip}"
        elif peer.local not in (None, *(str(address.ip) for address in routing.addresses.values())):
            cause = f"its local_addr {peer.local} is on no interface"
        elif not peer.is_up:
            cause = "its admin_status is down"
        elif peer.asn not in (None, far.asn):
            cause = f"BGP_NEIGHBOR expects AS {peer.asn}, not {far.asn}"
        if cause:
            self.wiring.assume(name, f"by the BGP tables, the session with {far.name} is down: {cause}")
        elif far.asn == self.fabric.nodes[name].asn:
            self.fabric.needs_frr = f"{name} and {far.name} speak iBGP"
        return cause is None

    def announce(self, switch: Node) -> None:
        """SONiC announces its VLANs' subnets. Hosts on routed ports would be out of reach without theirs."""
        ports = [p for p in switch.ports if p.in_vlan or self.fabric.nodes[self.fabric.peer(p).node].role == "host"]
        switch.networks = tuple(dict.fromkeys(IPv4Network((port.subnet, port.prefix_length)) for port in ports))
        if switch.name in self.routings and len(self.wiring.switches) > 1 and not all(port.in_vlan for port in ports):
            self.wiring.assume(switch.name, "without an frr.conf, the subnets of hosts on routed ports are announced")
