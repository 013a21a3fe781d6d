"""Lays out each kind of topology, and the storage and in-band networks beside it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle, product
from typing import NamedTuple

from rocelab.errors import InputError
from rocelab.fabric.builder import TOP_ASN, Builder, refine
from rocelab.fabric.dragonfly import global_links, local_links
from rocelab.fabric.model import Fabric, Node
from rocelab.spec.topology import MAX_LINKS, Dragonfly, FatTree, LeafSpine, LinkSpec, Rail, SideNetwork, Sonic, Topology
from rocelab.spec.tree import Tree, place_of

_POD_ASN = TOP_ASN + 10_000  # plus the pod's number, for its spines


class _Cables(NamedTuple):
    upper: Node
    lower: Node
    levels: tuple[LinkSpec, ...]
    parallel: int = 1


def generate(topology: Topology, tree: Tree) -> Fabric:
    """`tree` is where `topology` was read from, for the places in errors."""
    builder = Builder(topology, tree)
    leaves, hosts_each, cables = _switches(builder, topology)
    sides = {name: spec for name, spec in (("storage", topology.storage), ("inband", topology.inband)) if spec}
    builder.fabric.networks += tuple(sides)
    # A side network's size follows from the servers, so its switches are counted from a first reading.
    if isinstance(topology, Rail):
        builder.check_host_count(sum(topology.population) * topology.nics)
        homes = list(_rail_homes(topology, leaves))
    else:
        builder.read_overrides(compute_only=True)
        counts = builder.host_counts(leaves, hosts_each)
        homes = [leaf for leaf, count in zip(leaves, counts, strict=True) for _ in range(count)]
    servers = len(homes) // topology.nics
    side_leaves = {name: _side_switches(builder, name, spec, servers, cables) for name, spec in sides.items()}
    builder.read_overrides()

    for number, leaf in enumerate(homes):
        server, slot = divmod(number, topology.nics)
        builder.attach(Node(f"host{number + 1}", "host", server=server + 1, slot=slot), leaf, topology.host_links)
    spare_ports = cycle(leaves)
    for name, spec in sides.items():
        hosts = [
            Node(f"nic-{name}{n}", "host", network=name, server=n) for n in range(1, servers + 1) if not spec.shared
        ]
        hosts += [Node(f"{name}{n}", "host", network=name) for n in range(1, spec.hosts + 1)]
        for number, host in enumerate(hosts):
            leaf = next(spare_ports) if spec.shared else side_leaves[name][number // spec.hosts_per_leaf]
            builder.attach(host, leaf, spec)
    for each in cables:
        builder.cable(each.upper, each.lower, *each.levels, count=each.parallel)
    override_links(builder.fabric, topology, tree)
    builder.name_real_ports()
    return builder.fabric


def _switches(builder: Builder, topology: Topology) -> tuple[list[Node], int, list[_Cables]]:
    """The switches that have hosts, how many each has as a rule, and the cables between switches."""
    if isinstance(topology, LeafSpine):
        leaves, spines = builder.edges("leaf", topology.leaves), builder.uppers("spine", [TOP_ASN] * topology.spines)
        return leaves, topology.hosts_per_leaf, _mesh(leaves, spines, topology.links_per_spine, topology.fabric_links)
    if isinstance(topology, Rail):
        leaves = builder.edges("leaf", len(topology.population) * topology.nics)
        spines = builder.uppers("spine", [TOP_ASN] * topology.spine_count)
        return leaves, 0, _mesh(leaves, spines, topology.uplink_count // len(spines), topology.fabric_links)
    if isinstance(topology, FatTree):
        return _fat_tree(builder, topology)
    if isinstance(topology, Dragonfly):
        routers = builder.edges("router", topology.routers_per_group * topology.group_count)
        for number, router in enumerate(routers):
            router.group = number // topology.routers_per_group + 1
        kinds = (local_links(topology), topology.local), (global_links(topology), topology.between_groups)
        cables = [
            _Cables(routers[a], routers[b], (topology.fabric_links, own)) for pairs, own in kinds for a, b in pairs
        ]
        return routers, topology.hosts_per_router, cables
    return builder.edges("switch", 1), topology.hosts, []


def _mesh(lower: list[Node], upper: list[Node], parallel: int, *levels: LinkSpec) -> list[_Cables]:
    return [_Cables(above, below, levels, parallel) for below, above in product(lower, upper)]


def _fat_tree(builder: Builder, topology: FatTree) -> tuple[list[Node], int, list[_Cables]]:
    """The nth spine of every pod has the nth share of the cores."""
    pods, width, planes, core_count, hosts_each = topology.counts.values()
    leaves = builder.edges("leaf", pods * width)
    spines = builder.uppers("spine", (_POD_ASN + number // planes + 1 for number in range(pods * planes)))
    cores = builder.uppers("core", [TOP_ASN] * core_count)
    cables, share = [], core_count // planes
    for pod in range(pods):
        cables += _mesh(leaves[pod * width :][:width], spines[pod * planes :][:planes], 1, topology.fabric_links)
    for number, spine in enumerate(spines):
        cables += _mesh(
            [spine], cores[number % planes * share :][:share], 1, topology.fabric_links, topology.core_links
        )
    return leaves, hosts_each, cables


def _rail_homes(topology: Rail, leaves: list[Node]) -> Iterator[Node]:
    """The leaf of each NIC, server by server. With fewer rails than NICs, a rail has several leaves in a unit."""
    rails = topology.rails or topology.nics
    together = topology.nics // rails
    for unit, servers in enumerate(topology.population):
        for server, slot in product(range(servers), range(topology.nics)):
            rack = server * together // topology.servers_per_unit
            yield leaves[unit * topology.nics + rack * rails + slot // together]


def _side_switches(builder: Builder, name: str, spec: SideNetwork, servers: int, cables: list[_Cables]) -> list[Node]:
    """A leaf-spine of its own, non-blocking unless it says otherwise; adds its cables, and returns its leaves."""
    if spec.shared:
        return []
    leaves = builder.edges("leaf", -(-(servers + spec.hosts) // spec.hosts_per_leaf), name)
    if len(leaves) > 1:
        parallel = spec.links_per_spine or -(-spec.hosts_per_leaf // spec.spines)
        if parallel > 64 or parallel * spec.spines > 256 or len(leaves) * parallel * spec.spines > MAX_LINKS:
            raise builder.fail(f"{name}: has too many links to its spines; lower hosts_per_leaf or links_per_spine")
        cables += _mesh(leaves, builder.uppers("spine", [TOP_ASN] * spec.spines, name), parallel, spec)
    return leaves


def override_links(fabric: Fabric, topology: Topology | Sonic, tree: Tree) -> None:
    for position, override in enumerate(topology.links):
        try:
            links = fabric.links_between(*override.between)
        except ValueError as error:
            raise InputError(f"{place_of(tree, ('links', position))}: topology.links.{position}: {error}") from None
        for link in links:
            for port in fabric.ports[2 * link : 2 * link + 2]:
                refined = refine(port, override)
                fabric.ports[port.number] = fabric.nodes[port.node].ports[port.index] = refined
