"""The routes for runs in memory: computed where that is exact, and otherwise taken from live FRR."""

from __future__ import annotations

from collections.abc import Iterable

from rocelab.errors import MachineError
from rocelab.fabric.routes import NeedsFrr, compute_routes
from rocelab.lab import lifecycle
from rocelab.lab.faults import timeline
from rocelab.lab.plan import Plan, Setup
from rocelab.progress import Watcher
from rocelab.runtime import requirements
from rocelab.runtime.network import InMemory


def sim_network(plan: Plan, setups: Iterable[Setup], watcher: Watcher, ask_frr: bool = False) -> InMemory:
    states: dict[frozenset[int], None] = {}
    for setup in setups:
        cuts = (setup.down_links | damage.down_links for _, damage in timeline(plan.faults))
        states |= dict.fromkeys([setup.down_links, *cuts])
    try:
        for down_links in states if plan.fabric.is_imported else ():
            compute_routes(plan.fabric, down_links)
    except NeedsFrr as reason:
        ask_frr = True
        if obstacle := requirements.obstacle():
            raise MachineError(
                f"{reason}, so the routes must come from live FRR, which cannot run here: {obstacle}"
            ) from None
    if not ask_frr:
        return InMemory(plan.fabric)
    with lifecycle.live_lab(plan, watcher) as client:
        return InMemory(plan.fabric, client.ask("routes", plan, list(states)))
