"""Which port leads where, from DEVICE_NEIGHBOR and, where that is silent, from the addresses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from itertools import count
from typing import NamedTuple

from rocelab.errors import InputError, suggest
from rocelab.importing.files import node_name
from rocelab.sonic.documents import entries, natural
from rocelab.sonic.read_routing import Routing


class End(NamedTuple):
    node: str
    port: str | None = None  # known only on a switch that has a file
    label: str = ""  # on any other node, what its neighbour calls the port


@dataclass
class Wiring:
    cables: list[tuple[End, End]] = field(default_factory=list)
    switches: dict[str, None] = field(default_factory=dict)  # every other node is a host
    supplied: dict[str, str] = field(default_factory=dict)  # by stand-in, the switch whose QoS it copies
    assumed: dict[str, dict[str, None]] = field(default_factory=dict)  # by assumption, the nodes

    def assume(self, node: str, what: str) -> None:
        self.assumed.setdefault(what, {})[node] = None


def find_port(routing: Routing, text: str) -> str | None:
    """By its name or its alias."""
    ports = entries(routing.database.data, "PORT")
    if text in ports:
        return text
    return next(
        (name for name, port in ports.items() if text.lower() in (name.lower(), str(port.get("alias")).lower())), None
    )


def from_neighbours(routings: Mapping[str, Routing]) -> Wiring:
    return _Finder(routings).wire()


class _Finder:
    def __init__(self, routings: Mapping[str, Routing]) -> None:
        self.routings = routings
        self.wiring = Wiring(switches=dict.fromkeys(routings))
        self.known = {node_name(own.hostname): name for name, own in routings.items() if own.hostname}
        self.known |= {name: name for name in routings}
        self.far_ends: dict[End, End] = {}
        taken = {node_name(name) for own in routings.values() for name, _ in own.neighbours.values()} | set(self.known)
        self.host_names = (name for number in count(1) if (name := f"host{number}") not in taken)

    def join(self, near: End, far: End) -> None:
        self.wiring.cables.append((near, far))
        self.far_ends |= {near: far, far: near}

    def wire(self) -> Wiring:
        for name, routing in self.routings.items():
            for port in sorted(routing.neighbours, key=natural):
                self.wire_named(End(name, port), routing, *routing.neighbours[port])
        loose: dict[IPv4Network | End, dict[str, list[End]]] = {}  # by subnet and switch
        for name, routing in self.routings.items():
            is_bare = not routing.neighbours and not routing.addresses.keys() - {"Loopback0"}
            for port, fields in sorted(
                entries(routing.database.data, "PORT").items(), key=lambda item: natural(item[0])
            ):
                end, address = End(name, port), routing.address(port)
                if end not in self.far_ends and fields.get("admin_status") == "up" and (address or is_bare):
                    key = address.network if address and not routing.interface(port).startswith("Vlan") else end
                    loose.setdefault(key, {}).setdefault(name, []).append(end)
        for ends in loose.values():
            self.wire_loose(list(ends.values()))
        return self.wiring

    def wire_named(self, near: End, routing: Routing, far_name: str, far_port: str) -> None:
        where = f"{routing.database.source}: DEVICE_NEIGHBOR|{near.port}"
        name = self.known.get(node_name(far_name)) or self.known.get(node_name(far_name.partition(".")[0]))
        if name is None:
            far = End(node_name(far_name))
        elif port := find_port(self.routings[name], far_port):
            far = End(name, port)
        else:
            fix = suggest(far_port, entries(self.routings[name].database.data, "PORT"))
            raise InputError(f"{where}: {name} has no port {far_port!r}; {fix}")
        if far == near:
            raise InputError(f"{where}: leads to itself; correct it")
        for own, expected in ((near, far), (far, near)):
            if own.port and (found := self.far_ends.get(own, expected)) != expected:
                raise InputError(
                    f"{where}: leads to {far_name} {far_port}, but another entry joins {own.node} {own.port} to "
                    f"{found.node} {found.port or ''}".rstrip()
                    + "; make them agree"
                )
        if near not in self.far_ends:
            kind = routing.neighbour_types.get(far_name.lower(), "")
            routes = "Router" in kind or (kind != "Server" and self.has_peer(near, far.node))
            self.join(near, self.supply(far.node, near)._replace(label=far_port) if name is None and routes else far)

    def has_peer(self, near: End, far_name: str) -> bool:
        routing, port = self.routings[near.node], str(near.port)
        names = [node_name(peer.name or "") for peer in routing.peers_on(port).values()]
        return far_name in names if routing.interface(port).startswith("Vlan") else bool(names)

    def supply(self, name: str, near: End) -> End:
        self.wiring.switches[name] = None
        self.wiring.supplied.setdefault(name, near.node)
        return End(name)

    def wire_loose(self, sides: list[list[End]]) -> None:
        """The ports of one subnet that DEVICE_NEIGHBOR does not name, by switch."""
        if len(sides) == 2:
            for near, far in zip(*sides, strict=False):
                self.join(near, far)
                self.wiring.assume(near.node, "ports that share a subnet are cabled to each other")
            return
        for ends in sides:
            first = ends[0]
            routing, port = self.routings[first.node], str(first.port)
            peers = [] if routing.interface(port).startswith("Vlan") else list(routing.peers_on(port).values())
            if peers:
                name = node_name(peers[0].name or "")
                unnamed = not peers[0].name or name in self.known
                far = self.supply(node_name(f"{first.node}-{routing.interface(port)}") if unnamed else name, first)
            else:
                far = End(next(self.host_names))
                self.wiring.assume(first.node, "a port that is up and has no named neighbour leads to a host")
            for end in ends:
                self.join(end, far)
