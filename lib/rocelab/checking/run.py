"""Applies every rule to a setup, and sums up what each port does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from rocelab import units
from rocelab.analysis.limits import limit_bytes
from rocelab.checking import pfc_rules, queue_rules
from rocelab.checking.cycles import lab_cycles
from rocelab.checking.findings import Found, Mistake, by_place, gathered, show_places
from rocelab.checking.routing_rules import routing_mistakes
from rocelab.checking.view import PortView, port_views
from rocelab.fabric.model import Fabric, show_nodes
from rocelab.lab.health import examine, tenant_notes
from rocelab.lab.plan import Plan, Setup
from rocelab.runtime.network import InMemory

FORMAT = 1
_DEFECTS = {
    "dangling": ("dangling-reference", "SONiC logs an error and goes on without that setting, or the whole entry"),
    "overcommitted": (
        "pool-overcommitted",
        "the memory runs out before the limits are reached, and packets are dropped",
    ),
}


def check_plan(plan: Plan, network: InMemory) -> dict[str, Any]:
    """What `rocelab check --json` prints. `network` gives the routes."""
    fabric, setup = plan.fabric, plan.setup
    unchecked: list[str] = []
    routing = routing_mistakes(fabric, examine(fabric, network, setup.down_links), unchecked)
    findings = gathered([*routing, *mistakes(fabric, setup), *lab_cycles(plan, fabric, setup, network, unchecked)])
    rows = ((row, view.port.node, view.port.name) for view in port_views(fabric, setup) for row in _rows(view))
    return {
        "format": FORMAT,
        "lab": plan.name,
        "passed": not findings,
        "findings": findings,
        "asics": {
            name: switch.chip.asic for name, switch in setup.switches.items() if not fabric.nodes[name].is_supplied
        },
        "nics": nic_summary(setup),
        "ports": [
            vars(row) | {"place": show_places(places), "ports": places} for row, places in by_place(rows).items()
        ],
        "not_checked": unchecked,
        "notes": [*setup.all_remarks, *tenant_notes(fabric)],
        "assumed": setup.assumed,
        "not_modelled": setup.unmodelled,
    }


def nic_summary(setup: Setup) -> list[str]:
    hosts: dict[str, list[str]] = {}
    for name, nic in setup.nic_specs.items():
        priority = setup.nics[name].port.dscp_to_class[nic.dscp]
        pfc = "on" if priority in setup.nics[name].port.obeys_pause else "off"
        control = f"DCQCN with CNPs on DSCP {nic.cnp_dscp}" if nic.cc == "dcqcn" else "no congestion control"
        hosts.setdefault(
            f"DSCP {nic.dscp} as priority {priority}, PFC {pfc}, MTU {nic.mtu_bytes}, {control}", []
        ).append(name)
    return [f"{'all hosts' if len(hosts) == 1 else show_nodes(names)}: {text}" for text, names in hosts.items()]


def mistakes(fabric: Fabric, setup: Setup) -> Iterator[Found]:
    for switch in (switch for switch in fabric.switches if not switch.is_supplied):
        for defect in setup.switches[switch.name].reading.defects:
            code, consequence = _DEFECTS[defect.kind]
            problem, _, fix = defect.cause.rpartition("; ")
            yield Mistake(code, "error", defect.place, problem, consequence, fix), switch.name, None
    for name, own in groupby(port_views(fabric, setup), lambda view: view.port.node):
        views = list(own)
        for view in views:
            for rule in (*pfc_rules.RULES, *queue_rules.RULES):
                yield from ((mistake, name, view.port.name) for mistake in rule(view))
        yield from ((mistake, name, None) for mistake in _shared_headroom(views))


def _shared_headroom(views: list[PortView]) -> Iterator[Mistake]:
    """Enough for one priority on every port, as an incast or a stuck NIC asks for it."""
    for name, pool in views[0].switch.settings.pools.items():
        users = [v for v in views if any((group := v.group(p)) and group.pool == name for p in v.lossless)]
        needs_bytes = sorted(view.needed_bytes for view in users)[1:]  # one port is the way out
        if 0 < pool.headroom_bytes < sum(needs_bytes):
            yield Mistake(
                "pool-overcommitted",
                "error",
                f"BUFFER_POOL|{name} xoff",
                f"the shared headroom is {units.show_bytes(pool.headroom_bytes)}, but {len(needs_bytes)} ports that "
                f"pause at once need {units.show_bytes(sum(needs_bytes))}",
                "a wide incast uses it up, and packets are dropped",
                f"raise it to at least {sum(needs_bytes)}",
            )


@dataclass(frozen=True)
class _Row:
    speed_mbps: int
    cable_m: int
    priority: int | None = None
    lossless_dscps: tuple[int, ...] = ()
    headroom_bytes: int | None = None
    needed_bytes: int | None = None
    worst_case_bytes: int | None = None
    xoff_at_bytes: int | None = None
    marking_from_bytes: int | None = None
    marking_all_from_bytes: int | None = None


def _rows(view: PortView) -> Iterator[_Row]:
    link = view.port.speed_mbps, units.cable_metres(view.port.delay_ps)

    def marking(dscp: int) -> tuple[int, int] | tuple[None, None]:
        wred = view.settings.queues[view.settings.queue_of(dscp)].wred
        return (wred.min_bytes, wred.max_bytes) if wred and wred.marks else (None, None)

    if not view.lossless:
        idle = next((group for group in view.settings.groups if group and group.headroom_bytes), None)
        row = _Row(*link, None, (), None, None, None, None, *marking(view.traffic[0].dscp))
        yield replace(row, headroom_bytes=idle.headroom_bytes, needed_bytes=view.needed_bytes) if idle else row
    for priority, dscps in view.lossless.items():
        group = view.group(priority)
        sizes_bytes = group.headroom_bytes if group else 0, view.needed_bytes, view.worst_case_bytes
        xoff_at_bytes = limit_bytes(view.switch.settings, group) if group else None
        yield _Row(*link, priority, tuple(dscps), *sizes_bytes, xoff_at_bytes, *marking(dscps[0]))
