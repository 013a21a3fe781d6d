"""One run of a workload under one config, on real wires or in memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from rocelab.engine._core import Engine
from rocelab.engine.records import Stop
from rocelab.engine.settings import DetourSettings
from rocelab.fabric.model import Fabric
from rocelab.fabric.routes import Routes, own_addresses
from rocelab.lab.faults import LinkFault
from rocelab.lab.plan import Plan, Setup
from rocelab.progress import Progress, Watcher
from rocelab.runtime.network import LinkState, Network
from rocelab.seeds import derive
from rocelab.workload.driver import Driver
from rocelab.workload.patterns import Workload

NEVER_PS = 1 << 62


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
    if any(switch.chip.routing != "minimal" for switch in setup.switches.values()):
        addresses = tuple(int(router.announced[-1].network_address) for router in fabric.switches)
        size = len(addresses) // fabric.switches[-1].group
        for router in fabric.switches:
            policy = setup.switches[router.name].chip.routing
            engine.set_detours(numbers[router.name], DetourSettings(policy, router.group, size, addresses))
    for name, nic in setup.nics.items():
        engine.configure_nic(numbers[name], nic)
    return engine


def install_routes(engine: Engine, fabric: Fabric, routes: Routes) -> None:
    for number, node in enumerate(fabric.nodes.values()):
        if node.name in routes:
            engine.set_routes(number, routes[node.name] + own_addresses(node))


def follow_links(engine: Engine, down_before: frozenset[int], down_now: frozenset[int]) -> None:
    for link in sorted(down_before ^ down_now):
        engine.set_link(2 * link, link not in down_now)


class Run:
    def __init__(
        self, plan: Plan, setup: Setup, network: Network, workloads: Sequence[Workload], framed: bool = False
    ) -> None:
        self.plan = plan
        self.setup = setup
        self.network = network
        self.engine = build_engine(plan.fabric, setup, plan.seed)
        self.loaded = Driver(self.engine, plan.fabric, setup.nic_specs, plan.seed, framed).load(workloads)
        self.total_bytes = sum(flow.size_bytes for entry in self.loaded for flow in entry.flows) or 1
        self.disturbances: list[str] = []
        self.down_links: frozenset[int] = frozenset()
        self.faults_reached = 0

    def play(self, stage: str, watcher: Watcher, faults: Sequence[LinkFault], down_links: frozenset[int]) -> str:
        """Run to the end, starting with `down_links` down. Returns the outcome."""
        self.install(self.follow(self.network.settle(down_links)))
        with self.network.carrying(self.engine) as self.disturbances:
            self.engine.start()
            return self.outcome(self.advance(stage, watcher, deque(faults), down_links))

    def advance(
        self, stage: str, watcher: Watcher, faults: deque[LinkFault], down_links: frozenset[int]
    ) -> Stop | None:
        """None if the watcher stopped it."""
        # A link changes at once; the routes that follow from it come one convergence time later.
        converging: deque[tuple[int, Routes]] = deque()
        while True:
            fault_ps = faults[0].at_ps if faults else NEVER_PS
            routes_ps = converging[0][0] if converging else NEVER_PS
            until_ps = min(fault_ps, routes_ps, self.plan.time_limit_ps)
            stop = self.network.advance(self.engine, until_ps)
            change = self.network.serve()
            go_on = watcher(Progress(stage, self.engine.delivered_bytes() / self.total_bytes, self.engine.now_ps()))
            if stop == "settled" or (stop == "deadlocked" and not faults and not converging):
                return stop
            if not go_on:
                return None
            if stop == "time" and until_ps == routes_ps:
                self.install(converging.popleft()[1])
            elif stop == "time" and until_ps == fault_ps:
                self.faults_reached += 1
                down_links |= faults.popleft().links
                change = self.network.settle(down_links)
            elif stop == "time":
                return stop
            if change is not None:
                converging.append((self.engine.now_ps() + self.setup.convergence_ps, self.follow(change)))

    def follow(self, state: LinkState) -> Routes:
        follow_links(self.engine, self.down_links, state.down_links)
        self.down_links = state.down_links
        return state.routes

    def install(self, routes: Routes) -> None:
        install_routes(self.engine, self.plan.fabric, routes)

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
