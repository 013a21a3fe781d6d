"""The routes that eBGP with ECMP settles on, computed without running it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Set
from itertools import pairwise

from rocelab.bulk import in_bulk
from rocelab.engine.settings import TO_CPU, Route
from rocelab.fabric.model import Fabric, Node, Port

Routes = dict[str, list[Route]]
"""By switch, sorted."""
_Neighbours = dict[str, dict[str, list[int]]]
"""For each switch, its BGP neighbours, each with the neighbour's own ports that lead back."""


GLOBAL_HOP_LENGTH = 4
"""In an AS path, by prepending. One global hop with three local ones is still shorter than two global hops."""


class NeedsFrr(Exception):
    """Only FRR can say what these routes are. The argument says why."""


@in_bulk()
def compute_routes(fabric: Fabric, down_links: Set[int] = frozenset()) -> Routes:
    if fabric.needs_frr:
        raise NeedsFrr(fabric.needs_frr)
    down_links = fabric.unusable(down_links)
    routes: Routes = {}
    neighbours: _Neighbours = {}
    for switch in fabric.switches:
        routes[switch.name] = []
        neighbours[switch.name] = {}
        for members in switch.interfaces.values():
            live = [port for port in members if port.link not in down_links]
            routes[switch.name] += connected_routes(fabric, live)
            for port, peer in zip(live, map(fabric.peer, live), strict=True):
                if fabric.nodes[peer.node].role != "host" and port.has_session and peer.has_session:
                    neighbours[switch.name].setdefault(peer.node, []).append(peer.index)
    shared_asns = _shared_asns(fabric)
    for origin in fabric.switches:
        prefixes = [(int(network.network_address), network.prefixlen) for network in origin.announced]
        for name, indexes in _next_hops(fabric, neighbours, origin, shared_asns).items():
            ports = fabric.nodes[name].ports
            hops = weighted(fabric, (ports[index] for index in indexes)) if fabric.is_imported else tuple(indexes)
            routes[name] += [Route(network, length, hops) for network, length in prefixes]
    return {name: sorted(table) for name, table in routes.items()}


def connected_routes(fabric: Fabric, live: list[Port]) -> list[Route]:
    """Of one interface. A VLAN leads to each neighbour by the port that it is on."""
    if not live:
        return []
    if not live[0].in_vlan:
        return [Route(live[0].subnet, live[0].prefix_length, tuple(port.index for port in live))]
    routes = [Route(address, 32, tuple(indexes)) for address, indexes in _by_neighbour(fabric, live).items()]
    return [Route(live[0].subnet, live[0].prefix_length, ()), *routes]


def _by_neighbour(fabric: Fabric, ports: Iterable[Port]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for port in ports:
        groups.setdefault(int(fabric.peer(port).address), []).append(port.index)
    return groups


def weighted(fabric: Fabric, ports: Iterable[Port]) -> tuple[int, ...]:
    """Port indexes, repeated so that each next hop gets an equal share, however many members its PortChannel has."""
    groups = _by_neighbour(fabric, ports).values()
    slots = math.lcm(*map(len, groups))
    return tuple(sorted(index for group in groups for index in group * (slots // len(group))))


def _shared_asns(fabric: Fabric) -> set[int]:
    asns = sorted(switch.asn for switch in fabric.switches)
    return {asn for asn, following in pairwise(asns) if asn == following}


def _next_hops(fabric: Fabric, neighbours: _Neighbours, origin: Node, shared_asns: set[int]) -> dict[str, list[int]]:
    """Spread one announcement a hop at a time: shortest AS paths win, and no AS takes its own back.

    Of a path, only the AS numbers that several switches share can matter. Which of its equal paths a
    switch passes on depends on timing, so all are kept.
    """

    def extended(paths: set[tuple[int, ...]], asn: int) -> set[tuple[int, ...]]:
        return {tuple(sorted((*path, asn))) for path in paths} if asn in shared_asns else paths

    # By the length of the AS path, what each switch is offered: by which of its ports, and which paths.
    offers: dict[int, dict[str, tuple[list[int], set[tuple[int, ...]]]]] = {0: {origin.name: ([], {()})}}
    next_hops: dict[str, list[int]] = {}
    while offers:
        length = min(offers)
        taken = {name: offer for name, offer in offers.pop(length).items() if name not in next_hops}
        next_hops |= {name: sorted(ports) for name, (ports, _) in taken.items()}
        for speaker, heard in ((fabric.nodes[name], offer[1]) for name, offer in taken.items()):
            paths = extended(heard, speaker.asn)
            for name, ports in neighbours[speaker.name].items():
                if name in next_hops:
                    continue
                node = fabric.nodes[name]
                if node.asn in shared_asns:
                    refusals = {path.count(node.asn) > node.allows_own_as for path in paths}
                    if len(refusals) > 1:
                        raise NeedsFrr(f"whether {name} takes {origin.name}'s routes depends on BGP's tie-breaks")
                    if True in refusals:
                        continue
                further = length + (1 if node.group == speaker.group else GLOBAL_HOP_LENGTH)
                offer = offers.setdefault(further, {}).setdefault(name, ([], set()))
                offer[0].extend(ports)
                offer[1].update(paths)
    del next_hops[origin.name]
    return next_hops


def own_addresses(switch: Node) -> list[Route]:
    addresses = [port.address for port in switch.ports] + ([switch.loopback] if switch.loopback else [])
    return [Route(int(address), 32, (TO_CPU,)) for address in dict.fromkeys(addresses)]
