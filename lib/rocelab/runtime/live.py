"""A running fabric as the engine's network: real wires, and the routes that FRR installed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from rocelab.engine._core import Engine
from rocelab.engine.records import Stop
from rocelab.errors import MachineError
from rocelab.fabric.model import Fabric, Port, show_nodes
from rocelab.fabric.routes import NeedsFrr, Routes, compute_routes
from rocelab.runtime import linux
from rocelab.runtime.links import Links
from rocelab.runtime.network import InMemory, LinkState
from rocelab.runtime.pump import Pump
from rocelab.runtime.wires import Wires

CONVERGENCE_TIMEOUT_S = 120
QUIET_S = 5.0  # routes that differ from the computed ones count as settled after this long unchanged
OWN_ROUTING_QUIET_S = 7.0  # where none can be computed; FRR holds routes back for 5 s after reading a route map
SESSION_PATIENCE_S = 30.0
_POLL_S = 0.02
_SLICE_EVENTS = 20_000


class LiveNetwork:
    mode = "live"

    def __init__(self, fabric: Fabric, links: Links, waiting_peers: Callable[[str], set[str]]) -> None:
        """`waiting_peers` gives the addresses with which a switch has no BGP session yet."""
        self.waiting_peers = waiting_peers
        self.seen: dict[frozenset[int], LinkState] = {}  # by the links that were held down
        self.fabric = fabric
        self.links = links
        self.wires = Wires(fabric, links.net_fds, links.wire_indexes)
        self.pump = Pump(fabric, self.wires, links.net_fds)
        self.held_down: frozenset[int] = frozenset()
        self.dead: dict[str, set[int]] = {}  # wires without carrier, by switch
        self.state = LinkState(frozenset(), {})
        self.settled: LinkState | None = None
        self.changed_at_s = time.monotonic()
        self.as_computed = True
        self.has_revived = False  # a link, since the routes last settled
        self.engine: Engine | None = None
        self.disturbances: dict[str, None] = {}
        self.pace_ps_per_s: int | None = None
        self.paced_at_s = 0.0
        self.on_carry: Callable[[Engine], AbstractContextManager[object]] = lambda engine: nullcontext()

    def refresh(self) -> None:
        """Read again the links and routes of the switches that the kernel has reported on."""
        changed, self.pump.changed = self.pump.changed, set()
        self.dead |= {name: self.links.dead_wires(self.fabric.nodes[name]) for name in changed}
        down_links = self.pump.down_links = self.fabric.unusable(self.held_down.union(*self.dead.values()))
        for link in down_links ^ self.state.down_links:
            self.links.set_twins(link, down_links)
            changed |= {self.fabric.ports[2 * link + end].node for end in (0, 1)} & self.dead.keys()
        routes = self.state.routes | {name: self.links.routes(self.fabric.nodes[name], down_links) for name in changed}
        if LinkState(down_links, routes) != self.state:
            self.state = LinkState(down_links, routes)
            self.changed_at_s = time.monotonic()

    def converge(self, first_time: bool = False, idle: Callable[[float], None] = lambda done: None) -> LinkState:
        """The virtual clock holds while FRR works."""
        began_s = time.monotonic()
        self.changed_at_s = began_s if first_time else self.changed_at_s
        expected: tuple[frozenset[int], Routes | None] = frozenset([-1]), None
        while True:
            self.pump.turn(0)
            self.refresh()
            if expected[0] != self.state.down_links:
                expected = self.state.down_links, self.expected_routes()
            quiet_s = time.monotonic() - self.changed_at_s
            if expected[1] is None:
                behind = list(self.state.routes)
                patience_s = OWN_ROUTING_QUIET_S
            else:
                behind = [name for name, routes in expected[1].items() if self.state.routes[name] != routes]
                patience_s = 2 * CONVERGENCE_TIMEOUT_S if first_time else QUIET_S
            awaits_sessions = self.has_revived or (expected[1] is None and self.state != self.settled)
            if awaits_sessions and patience_s < quiet_s < SESSION_PATIENCE_S and self.sessions_down():
                patience_s = SESSION_PATIENCE_S
            if not behind or quiet_s > patience_s:
                self.as_computed = not behind or expected[1] is None
                self.settled, self.has_revived = self.state, False
                return self.state
            if time.monotonic() - began_s > CONVERGENCE_TIMEOUT_S:
                raise MachineError(f"BGP did not converge on {show_nodes(behind)} in {CONVERGENCE_TIMEOUT_S} s")
            idle(min(quiet_s / patience_s, 1) if expected[1] is None else 1 - len(behind) / len(expected[1]))
            pause_until_s = time.monotonic() + 5 * _POLL_S  # reading tables is slow, so let changes gather
            while time.monotonic() < pause_until_s:
                self.pump.turn(_POLL_S)

    def expected_routes(self) -> Routes | None:
        try:
            return compute_routes(self.fabric, self.state.down_links)
        except NeedsFrr:
            return None

    def sessions_down(self) -> list[str]:
        """Those between two switches of the lab, over a link that is up."""
        fabric = self.fabric
        found: dict[str, None] = {}
        for switch in fabric.switches:
            waiting = self.waiting_peers(switch.name)
            for peer in (fabric.peer(port) for port in switch.ports if port.link not in self.state.down_links):
                if str(peer.address) in waiting and fabric.nodes[peer.node].role != "host":
                    found[f"{switch.name}'s BGP session with {peer.node} was down"] = None
        return list(found)

    def hold_down(self, down_links: frozenset[int]) -> None:
        for link in down_links ^ self.held_down:
            self.links.set_wire(link, up=link not in down_links)
            self.pump.changed |= {self.fabric.ports[2 * link + end].node for end in (0, 1)} & self.dead.keys()
        self.has_revived |= bool(self.held_down - down_links)
        self.held_down = down_links

    def settle(self, down_links: frozenset[int]) -> LinkState:
        self.hold_down(down_links)
        state = self.converge()
        self.note_state()
        self.seen[down_links] = state
        return state

    def in_memory(self) -> InMemory:
        return InMemory(self.fabric, self.seen)

    def note_state(self) -> None:
        for link in sorted(self.state.down_links - self.fabric.unusable(self.held_down)):
            near, far = self.fabric.ports[2 * link : 2 * link + 2]
            self.disturbances[f"the link between {near.node} and {far.node} was down, unplanned"] = None
        if self.fabric.needs_frr:
            self.disturbances |= dict.fromkeys(self.sessions_down())
        if not self.as_computed:
            self.disturbances["FRR's routes were not those that the lab's config gives"] = None

    @contextmanager
    def carrying(self, engine: Engine) -> Iterator[list[str]]:
        self.engine = engine
        self.disturbances = {}
        self.note_state()
        engine.attach_wires(self.wires.ends, partial(self.recover, engine))
        self.pump.take_in = partial(self.take_in, engine)
        self.paced_at_s = time.monotonic()
        reasons: list[str] = []
        try:
            with self.on_carry(engine):
                yield reasons
        finally:
            self.pump.take_in = lambda port, frame: None
            self.engine = None
            reasons += self.disturbances

    def advance(self, engine: Engine, until_ps: int, through_idle: bool = False) -> Stop:
        allowed_ps = until_ps
        if self.pace_ps_per_s is not None:
            self.pump.turn(_POLL_S)
            now_s, began_s = time.monotonic(), self.paced_at_s
            self.paced_at_s = now_s
            allowed_ps = min(until_ps, engine.now_ps() + int((now_s - began_s) * self.pace_ps_per_s))
        # The kernel keeps frames in order only per CPU, and a marker proves loss only if it stays behind.
        with linux.on_one_cpu():
            stop = engine.advance(allowed_ps, _SLICE_EVENTS, through_idle)
        return "budget" if stop == "time" and allowed_ps < until_ps else stop

    def hand_to_kernels(self) -> None:
        for port, _, frame in self.engine.take_outbox() if self.engine else ():
            self.pump.to_twin(self.fabric.ports[port], frame)

    def serve(self) -> LinkState | None:
        self.hand_to_kernels()
        self.pump.turn(0)
        self.refresh()
        change = None
        if self.state != self.settled:
            self.disturbances["a link or a route changed during the run, unplanned"] = None
            change = self.converge()
        return change

    def take_in(self, engine: Engine, port: Port, frame: bytes) -> None:
        if engine.inject(port.number, frame):
            self.disturbances[f"{port.node} {port.name} took in frames that the workload did not send"] = None

    def recover(
        self, engine: Engine, number: int, sent: bytes, written: bool, other: tuple[bytes, bytes] | None
    ) -> bytes | None:
        port = self.fabric.ports[number]
        arrived = self.wires.recover(port, sent, other) if written else None
        if arrived is None and not self.wires.has_carrier(port):
            engine.set_link(number, False)
            engine.halt()
            self.pump.changed |= {port.node, self.fabric.peer(port).node} & self.dead.keys()
        elif arrived != sent:
            verb = "lost" if arrived is None else "changed"
            self.disturbances[f"the wire from {port.node} to {self.fabric.peer(port).node} {verb} frames"] = None
        return arrived
