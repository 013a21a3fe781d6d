"""The routes that eBGP with ECMP settles on, computed without running it."""

from __future__ import annotations

from collections.abc import Set

from rocelab.engine.settings import TO_CPU, Route
from rocelab.fabric.model import Fabric, Node

Routes = dict[str, list[Route]]
"""By switch, sorted."""


def compute_routes(fabric: Fabric, down_links: Set[int] = frozenset()) -> Routes:
    routes: Routes = {}
    # For each switch, its live neighbours, each with the neighbour's own ports that lead back.
    neighbours: dict[str, dict[str, list[int]]] = {}
    for switch in fabric.switches:
        live = [port for port in switch.ports if port.link not in down_links]
        routes[switch.name] = [Route(int(port.address) & ~1, 31, (port.index,)) for port in live]
        neighbours[switch.name] = {}
        for peer in map(fabric.peer, live):
            if fabric.nodes[peer.node].role != "host":
                neighbours[switch.name].setdefault(peer.node, []).append(peer.index)
    for origin in fabric.switches:
        prefixes = [(int(network.network_address), network.prefixlen) for network in origin.announced]
        for name, ports in _next_hops(fabric, neighbours, origin).items():
            routes[name] += [Route(network, length, ports) for network, length in prefixes]
    return {name: sorted(table) for name, table in routes.items()}


def _next_hops(fabric: Fabric, neighbours: dict[str, dict[str, list[int]]], origin: Node) -> dict[str, tuple[int, ...]]:
    """Spread one announcement a hop at a time: shortest AS paths win, and no AS takes its own back."""
    as_paths = {origin.name: frozenset([origin.asn])}
    next_hops: dict[str, tuple[int, ...]] = {}
    frontier = [origin.name]
    while frontier:
        learned: dict[str, list[int]] = {}
        for speaker in frontier:
            for name, ports in neighbours[speaker].items():
                if name in next_hops or fabric.nodes[name].asn in as_paths[speaker]:
                    continue
                if name not in learned:
                    learned[name] = []
                    as_paths[name] = as_paths[speaker] | {fabric.nodes[name].asn}
                learned[name] += ports
        next_hops |= {name: tuple(sorted(ports)) for name, ports in learned.items()}
        frontier = list(learned)
    return next_hops


def own_addresses(switch: Node) -> list[Route]:
    addresses = [port.address for port in switch.ports] + ([switch.loopback] if switch.loopback else [])
    return [Route(int(address), 32, (TO_CPU,)) for address in addresses]
