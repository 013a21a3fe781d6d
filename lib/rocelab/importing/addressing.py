"""Gives each end of each cable an interface and an address: the files' own, or one that we supply."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from rocelab.errors import InputError
from rocelab.importing.files import node_name
from rocelab.importing.wiring import End, Wiring
from rocelab.sonic.read_routing import Routing

_SUPPLIED_FROM = IPv4Network("100.64.0.0/10")


@dataclass(frozen=True)
class Addressed:
    end: End
    interface: str | None  # where that is not the port itself
    address: IPv4Interface
    is_supplied: bool


class Addressing:
    def __init__(self, routings: Mapping[str, Routing], wiring: Wiring) -> None:
        self.routings = routings
        self.wiring = wiring
        written = [address for routing in routings.values() for address in routing.addresses.values()]
        self.used = {address.ip for address in written}
        self.reserved = {address for routing in routings.values() for address in routing.peers}
        in_the_way = {address.network for address in written if address.network.overlaps(_SUPPLIED_FROM)}
        self.free_subnets = (
            net for net in _SUPPLIED_FROM.subnets(new_prefix=31) if not any(map(net.overlaps, in_the_way))
        )
        self.free_in: dict[IPv4Network, Iterator[IPv4Address]] = {}
        self.channels: dict[str, int] = {}  # by node, how many it has been given

    def new_subnet(self) -> IPv4Network:
        if (subnet := next(self.free_subnets, None)) is None:
            raise InputError(f"the files use all of {_SUPPLIED_FROM}, from which missing addresses are supplied")
        return subnet

    def cables(self) -> list[tuple[Addressed, Addressed]]:
        bundles: dict[object, list[tuple[End, End]]] = {}
        for position, cable in enumerate(self.wiring.cables):
            channels = frozenset((end.node, self.channel(end)) for end in cable)
            bundles.setdefault(channels if any(name for _, name in channels) else position, []).append(cable)
        found = []
        for bundle in bundles.values():
            first = bundle[0]
            near, far = self.address(first, len(bundle) > 1)
            for cable in bundle:
                ends = cable if cable[0].node == first[0].node else cable[::-1]
                found.append(
                    tuple(
                        Addressed(e, a.interface, a.address, a.is_supplied)
                        for e, a in zip(ends, (near, far), strict=True)
                    )
                )
        return [(near, far) for near, far in found]

    def channel(self, end: End) -> str | None:
        return self.routings[end.node].channels.get(end.port) if end.port else None

    def address(self, cable: tuple[End, End], is_bundle: bool) -> tuple[Addressed, Addressed]:
        written = [self.routings[end.node].address(end.port) if end.port else None for end in cable]
        subnet = None if any(written) else self.new_subnet()
        ends = []
        for side, end in enumerate(cable):
            address, other = written[side], written[1 - side]
            if address is None and other is not None:
                address = self.beside(other, cable[1 - side], end.node)
            elif address is None:
                assert subnet is not None
                address = IPv4Interface((subnet[side], 31))
            if end.port and written[side] is None:
                self.wiring.assume(end.node, "ports without an IPv4 address are routed, with supplied addresses")
            interface = self.routings[end.node].interface(end.port) if end.port else None
            if is_bundle and not self.channel(end) and interface in (None, end.port):
                if written[side]:
                    raise InputError(
                        f"{self.routings[end.node].database.source}: {end.port} is in no PortChannel, but the port "
                        f"of {cable[1 - side].node} that it leads to is; make the two ends agree"
                    )
                self.channels[end.node] = self.channels.get(end.node, 0) + 1
                interface = f"PortChannel{9000 + self.channels[end.node]}"
            ends.append(Addressed(end, None if interface == end.port else interface, address, written[side] is None))
        return ends[0], ends[1]

    def beside(self, own: IPv4Interface, near: End, far_node: str) -> IPv4Interface:
        """The address of a neighbour that has no file: the one that BGP expects, or a free one."""
        routing, port = self.routings[near.node], str(near.port)
        in_vlan = routing.interface(port).startswith("Vlan")
        peers = [
            a for a, peer in routing.peers_on(port).items() if not in_vlan or node_name(peer.name or "") == far_node
        ]
        free = self.free_in.setdefault(own.network, (a for a in own.network.hosts() if a not in self.reserved))
        address = next((a for source in (peers, free) for a in source if a not in self.used), None)
        if address is None:
            raise InputError(f"{routing.database.source}: {own} on {port} leaves no address for {far_node}; widen it")
        self.used.add(address)
        return IPv4Interface((address, own.network.prefixlen))
