"""Builds star, leaf-spine and Dragonfly fabrics, with their addresses and AS numbers."""

from __future__ import annotations

from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network

from rocelab import units
from rocelab.errors import InputError
from rocelab.fabric.dragonfly import global_links, local_links
from rocelab.fabric.model import Fabric, Node, Port, Role, select
from rocelab.spec.topology import MAX_HOSTS, Dragonfly, LeafSpine, LinkSpec, Sonic, SwitchOverride, Topology
from rocelab.spec.tree import Tree, place_of

DEFAULT_SPEED_MBPS = 100_000
DEFAULT_DELAY_PS = units.parse_cable_ps("5m")
SPINE_ASN = 4_200_000_000  # shared, so that no path goes down and up again; leaf n has this plus n
_FABRIC_LINKS = IPv4Address("172.16.0.0")
_LEAF_LOOPBACKS = IPv4Address("192.168.0.0")
_SPINE_LOOPBACKS = IPv4Address("192.168.128.0")


def generate(topology: Topology, tree: Tree) -> Fabric:
    """`tree` is where `topology` was read from, for the places in errors."""
    if isinstance(topology, LeafSpine):
        leaves = [_edge_switch("leaf", number) for number in range(1, topology.leaves + 1)]
        spines = [
            Node(f"spine{number}", "spine", SPINE_ASN, _SPINE_LOOPBACKS + number)
            for number in range(1, topology.spines + 1)
        ]
        hosts_each = topology.hosts_per_leaf
    elif isinstance(topology, Dragonfly):
        size = topology.routers_per_group
        leaves = [
            replace(_edge_switch("router", n + 1), group=n // size + 1) for n in range(size * topology.group_count)
        ]
        spines, hosts_each = [], topology.hosts_per_router
    else:
        leaves, spines, hosts_each = [_edge_switch("switch", 1)], [], topology.hosts
    fabric = Fabric({node.name: node for node in leaves + spines}, [])
    overrides = _switch_overrides(topology, tree, fabric)

    counts = []
    for leaf in leaves:
        given = [override.hosts for override in overrides[leaf.name] if override.hosts is not None]
        counts.append(given[-1] if given else hosts_each)
    if not 1 <= sum(counts) <= MAX_HOSTS:
        raise InputError(f"{tree.place}: topology: has {sum(counts):,} hosts; the range is 1 to {MAX_HOSTS:,}")

    host_number = 0
    for leaf, count in zip(leaves, counts, strict=True):
        for position in range(count):
            host_number += 1
            host = fabric.nodes[f"host{host_number}"] = Node(f"host{host_number}", "host")
            levels = [topology, topology.host_links, *overrides[leaf.name]]
            _connect(fabric, leaf, host, leaf.networks[0][2 * position], levels)
    if isinstance(topology, LeafSpine):
        address = _FABRIC_LINKS
        for leaf in leaves:
            for spine in spines:
                levels = [topology, topology.fabric_links, *overrides[leaf.name], *overrides[spine.name]]
                for _ in range(topology.links_per_spine):
                    _connect(fabric, spine, leaf, address, levels)
                    address += 2
    if isinstance(topology, Dragonfly):
        address = _FABRIC_LINKS
        for pairs, own in ((local_links(topology), topology.local), (global_links(topology), topology.between_groups)):
            for near, far in ((leaves[first], leaves[second]) for first, second in pairs):
                levels = [topology, topology.fabric_links, own, *overrides[near.name], *overrides[far.name]]
                _connect(fabric, near, far, address, levels)
                address += 2
    override_links(fabric, topology, tree)
    return fabric


def _edge_switch(role: Role, number: int) -> Node:
    network = IPv4Network(f"10.{number % 256}.{number // 256 * 16}.0/20")
    return Node(f"{role}{number}", role, SPINE_ASN + number, _LEAF_LOOPBACKS + number, (network,))


def _switch_overrides(topology: Topology, tree: Tree, fabric: Fabric) -> dict[str, list[SwitchOverride]]:
    overrides: dict[str, list[SwitchOverride]] = {name: [] for name in fabric.nodes}
    for key, override in topology.switches.items():
        try:
            for name in select(key.split(","), dict.fromkeys(overrides)):
                if override.hosts is not None and fabric.nodes[name].role == "spine":
                    raise ValueError("a spine has no hosts; remove hosts")
                overrides[name].append(override)
        except ValueError as error:
            raise InputError(f"{place_of(tree, ('switches', key))}: topology.switches.{key}: {error}") from None
    return overrides


def refine(port: Port, level: LinkSpec) -> Port:
    delay_ps = next(value for value in (level.cable_ps, level.delay_ps, port.delay_ps) if value is not None)
    return replace(port, speed_mbps=level.speed_mbps or port.speed_mbps, delay_ps=delay_ps)


def _connect(fabric: Fabric, upper: Node, lower: Node, address: IPv4Address, levels: list[LinkSpec]) -> None:
    for offset, node in enumerate((upper, lower)):
        number, index = len(fabric.ports), len(node.ports)
        port = Port(number, node.name, index, address + offset, DEFAULT_SPEED_MBPS, DEFAULT_DELAY_PS)
        for level in levels:
            if level.model_fields_set:
                port = refine(port, level)
        fabric.ports.append(port)
        node.ports.append(port)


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
