"""One run of a workload under one config, on real wires or in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from rocelab.engine._core import Engine
from rocelab.engine.records import Stop
from rocelab.fabric.model import Fabric
from rocelab.fabric.routes import Routes, compute_routes, own_addresses
from rocelab.lab.plan import LinkFault, Plan, Setup
from rocelab.seeds import derive
from rocelab.workload.driver import Driver
from rocelab.workload.patterns import Workload


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float  # 0 to 1
    virtual_ps: int | None = None


Watcher = Callable[[Progress], bool]
"""Told how far a run is; returns whether to go on."""


class Network(Protocol):
    """Where frames travel and routes come from."""

    mode: str
    slice_events: int  # how long the engine may run between calls of `serve`

    def routes(self, down_links: frozenset[int]) -> Routes:
        """Have exactly these links down, and wait until routing has settled."""

    def attach(self, engine: Engine) -> None: ...

    def serve(self) -> Routes | None:
        """See to what happens outside the engine. Returns the routes if they changed unplanned."""

    def disturbances(self) -> list[str]:
        """Why the run since `attach` may not repeat."""


class InMemory:
    mode = "sim"
    slice_events = 500_000

    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self.known: dict[frozenset[int], Routes] = {}

    def routes(self, down_links: frozenset[int]) -> Routes:
        if down_links not in self.known:
            self.known = {down_links: compute_routes(self.fabric, down_links)}
        return self.known[down_links]

    def attach(self, engine: Engine) -> None:
        pass

    def serve(self) -> Routes | None:
        return None

    def disturbances(self) -> list[str]:
        return []


def build_engine(fabric: Fabric, setup: Setup, seed: int) -> Engine:
    engine = Engine()
    numbers = {
        name: engine.add_nic(int(node.ports[0].address)) if node.role == "host" else engine.add_switch(derive(name))
        for name, node in fabric.nodes.items()
    }
    for port in fabric.ports:
        engine.add_port(numbers[port.node], port.mac, derive(seed, port.node, port.index))
    for port in fabric.ports[::2]:
        engine.connect(port.number, port.number + 1, port.speed_mbps, port.delay_ps)
    for name, switch in setup.switches.items():
        engine.configure_switch(numbers[name], switch.reading.settings)
    for name, nic in setup.nics.items():
        engine.configure_nic(numbers[name], nic)
    return engine


class Run:
    def __init__(
        self, plan: Plan, setup: Setup, network: Network, workloads: Sequence[Workload], framed: bool = False
    ) -> None:
        self.plan = plan
        self.setup = setup
        self.network = network
        self.engine = build_engine(plan.fabric, setup, plan.seed)
        self.loaded = Driver(self.engine, plan.fabric, setup.nic_specs, plan.seed, framed).load(workloads)
        self.total_bytes = sum(flow.size_bytes for entry in self.loaded for flow in entry.flows)
        self.down_links: frozenset[int] = frozenset()
        self.faults_reached = 0

    def play(self, stage: str, watcher: Watcher, faults: Sequence[LinkFault], down_links: frozenset[int]) -> str:
        """Run to the end, starting with `down_links` down. Returns the outcome."""
        self.install(self.take_down(down_links))
        self.network.attach(self.engine)
        self.engine.start()
        # A fault takes its links down at once, and brings its routes one convergence time later.
        timeline = [(fault.at_ps, False, index) for index, fault in enumerate(faults)]
        timeline += [(fault.at_ps + self.setup.convergence_ps, True, index) for index, fault in enumerate(faults)]
        routes_after: dict[int, Routes] = {}
        for time_ps, converged, index in sorted(timeline):
            if time_ps > self.plan.time_limit_ps:
                break
            stop = self.advance(time_ps, stage, watcher, stop_at_deadlock=False)
            if stop != "time":
                return self.outcome(stop)
            if converged:
                self.install(routes_after.pop(index))
            else:
                self.faults_reached += 1
                routes_after[index] = self.take_down(faults[index].links)
        return self.outcome(self.advance(self.plan.time_limit_ps, stage, watcher, stop_at_deadlock=True))

    def take_down(self, links: frozenset[int]) -> Routes:
        for link in sorted(links):
            self.engine.set_link(2 * link, False)
        self.down_links |= links
        return self.network.routes(self.down_links)

    def install(self, routes: Routes) -> None:
        for number, node in enumerate(self.plan.fabric.nodes.values()):
            if node.name in routes:
                self.engine.set_routes(number, routes[node.name] + own_addresses(node))

    def advance(self, until_ps: int, stage: str, watcher: Watcher, stop_at_deadlock: bool) -> Stop | None:
        """None if the watcher stopped it."""
        while True:
            stop = self.engine.advance(until_ps, self.network.slice_events)
            if (routes := self.network.serve()) is not None:
                self.install(routes)
            done = self.engine.delivered_bytes() / max(self.total_bytes, 1)
            go_on = watcher(Progress(stage, done, self.engine.now_ps()))
            if stop in ("settled", "time") or (stop == "deadlocked" and stop_at_deadlock):
                return stop
            if not go_on:
                return None

    def outcome(self, stop: Stop | None) -> str:
        flows = (flow.number for entry in self.loaded for flow in entry.flows)
        if all(self.engine.op_times_ps(entry.end_op)[1] is not None for entry in self.loaded):
            return "finished"
        if stop is None:
            return "interrupted"
        if stop == "deadlocked":
            return "deadlocked"
        if any(self.engine.flow_record(flow).failed_ps is not None for flow in flows):
            return "qp_failed"
        return "out_of_time"
