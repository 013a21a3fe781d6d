"""A workload as a dependency graph. An op is a message on a queue pair, a copy between two GPUs, or a delay."""

import cython

if not cython.compiled:
    from .clock import Actor
    from .engine import Engine
    from .native import NEVER, Edge, Edges, IntMap, Nothing, Op, Ops, Packet, flag, i64
    from .queue_pair import QueuePair

DELAY = cython.declare(i64, -1)  # in place of an op's flow. Anything below it encodes the two GPUs of a copy
GPU_BITS = cython.declare(i64, 24)


@cython.final
@cython.cclass
class Graph(Actor):
    engine: Engine
    ops: Ops
    edges: Edges
    copy_latency_ps: i64
    copying_until_ps: IntMap  # by 2n for what GPU n sends, and 2n + 1 for what it receives
    released: i64  # ops that `start` has seen
    running_delays: i64
    active_flows: i64
    failed_flows: i64
    delivered_bytes: i64

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @cython.cfunc
    def add(self, flow: i64, amount: i64) -> i64:
        self.ops.push_back(Op(flow, amount, 0, -1, NEVER, NEVER))
        return self.ops.size() - 1

    @cython.cfunc
    def require(self, op: i64, before: i64, on_delivery: flag) -> Nothing:
        self.ops[op].waits += 1
        self.edges.push_back(Edge(op, self.ops[before].first_edge, on_delivery))
        self.ops[before].first_edge = self.edges.size() - 1

    @cython.cfunc
    def start(self) -> Nothing:
        total: i64 = self.ops.size()
        while self.released < total:
            self.reverse_edges(self.released)
            if self.ops[self.released].waits == 0:
                self.begin(self.released)
            self.released += 1

    @cython.cfunc
    def reverse_edges(self, op: i64) -> Nothing:
        """So that ops which wait for the same one begin in the order in which they were added."""
        slot: i64 = self.ops[op].first_edge
        self.ops[op].first_edge = -1
        while slot >= 0:
            following: i64 = self.edges[slot].next
            self.edges[slot].next = self.ops[op].first_edge
            self.ops[op].first_edge = slot
            slot = following

    @cython.cfunc
    def busy(self) -> flag:
        return self.active_flows > 0 or self.running_delays > 0

    @cython.cfunc
    def begin(self, op: i64) -> Nothing:
        # Through the clock, so that neither a long chain nor a half-handled packet is on the stack.
        self.ops[op].start_ps = self.engine.clock.now_ps
        self.running_delays += 1
        flow: i64 = self.ops[op].flow
        wait_ps: i64 = self.ops[op].amount if flow < 0 else 0
        if flow < DELAY:
            gpus: i64 = DELAY - 1 - flow
            sent_ps: i64 = self.take_turn(2 * (gpus >> GPU_BITS), wait_ps)
            received_ps: i64 = self.take_turn(2 * (gpus & (1 << GPU_BITS) - 1) + 1, wait_ps)
            wait_ps = max(sent_ps, received_ps) + self.copy_latency_ps
        self.engine.clock.schedule(wait_ps, self, op, cython.NULL)

    @cython.cfunc
    def take_turn(self, way: i64, time_ps: i64) -> i64:
        """How long from now until a copy has had its time on one direction of a GPU's interconnect."""
        now_ps: i64 = self.engine.clock.now_ps
        self.copying_until_ps[way] = min(max(self.copying_until_ps[way], now_ps) + time_ps, NEVER >> 1)
        return self.copying_until_ps[way] - now_ps

    @cython.cfunc
    def fire(self, code: i64, packet: Packet) -> Nothing:
        self.running_delays -= 1
        if self.ops[code].flow < 0:
            self.deliver(code)
            self.finish(code)
        else:
            cython.cast(QueuePair, self.engine.flow_refs[self.ops[code].flow]).post(self.ops[code].amount, code)

    @cython.cfunc
    def deliver(self, op: i64) -> Nothing:
        """The receiver has the whole message."""
        if op >= 0:
            self.notify(op, True)

    @cython.cfunc
    def finish(self, op: i64) -> Nothing:
        """The sender has the last ACK."""
        if op >= 0:
            self.ops[op].end_ps = self.engine.clock.now_ps
            self.notify(op, False)

    @cython.cfunc
    def notify(self, op: i64, on_delivery: flag) -> Nothing:
        slot: i64 = self.ops[op].first_edge
        while slot >= 0:
            edge: Edge = self.edges[slot]
            if edge.on_delivery == on_delivery:
                self.ops[edge.op].waits -= 1
                if self.ops[edge.op].waits == 0:
                    self.begin(edge.op)
            slot = edge.next
