"""The pause tree. A PFC frame's blame travels beside it, since the frame has no field for that."""

import cython

if not cython.compiled:
    from .engine import Engine
    from .link import Port
    from .native import PAUSE, PAUSE_BYTES, IntMap, Nothing, Packet, i64
    from .nic import Nic
    from .pfc import PriorityGroup
    from .queue import Queue


@cython.final
@cython.cclass
class Branch:
    """One port pausing its peer, for one chain of causes."""

    number: i64
    parent: Branch | None
    root: i64  # a queue's number
    port: Port
    priority: i64
    depth: i64
    frames: i64
    first_ps: i64
    last_ps: i64
    paused_ps: i64


@cython.final
@cython.cclass
class Spreading:
    engine: Engine
    branches: list[Branch]
    numbers: IntMap
    frames_under_way: i64

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.branches = []

    @cython.cfunc
    def blame(self, group: PriorityGroup, priority: i64) -> Branch:
        # A NIC's receive buffer goes by the number of its own send queue, and is always a root.
        if isinstance(group.port.node, Nic):
            return self.branch(None, group.port.queue(group.index).number, group.port, priority)
        fullest: i64 = 0
        slot: i64
        count: i64 = group.holdings.size()
        for slot in range(1, count):
            if group.holdings[slot].size_bytes > group.holdings[fullest].size_bytes:
                fullest = slot
        queue: Queue = self.engine.queue(group.holdings[fullest].queue)
        queue.xoff_at_bytes = queue.xoff_at_bytes or queue.account.used_bytes
        if not queue.paused_since_empty:
            return self.branch(None, queue.number, group.port, priority)
        ancestor: Branch | None = queue.cause
        while ancestor is not None:
            if ancestor.port is group.port and ancestor.priority == priority:
                return ancestor  # the pause has come full circle
            ancestor = ancestor.parent
        return self.branch(queue.cause, queue.cause.root, group.port, priority)

    @cython.cfunc
    def branch(self, parent: Branch | None, root: i64, port: Port, priority: i64) -> Branch:
        origin: i64 = 2 * root if parent is None else 2 * parent.number + 1
        key: i64 = origin << 28 | port.number << 3 | priority
        if self.numbers.count(key):
            return self.branches[self.numbers[key]]
        branch: Branch = Branch()
        branch.number = len(self.branches)
        branch.parent = parent
        branch.root = root
        branch.port = port
        branch.priority = priority
        branch.depth = 1 if parent is None else parent.depth + 1
        branch.first_ps = port.clock.now_ps
        branch.last_ps = port.clock.now_ps
        self.numbers[key] = branch.number
        self.branches.append(branch)
        return branch

    @cython.cfunc
    def cause_of(self, packet: Packet, sender: Port, priority: i64) -> Branch:
        if packet.rest.pause.causes[priority] >= 0:
            return self.branches[packet.rest.pause.causes[priority]]
        # Made by hand or changed on the wire: whoever sent it is the root.
        branch: Branch = self.branch(None, sender.number * 8 + priority, sender, priority)
        branch.frames += 1
        return branch

    @cython.cfunc
    def new_frame(self) -> Packet:
        self.frames_under_way += 1
        packet: Packet = self.engine.ledger.pool.take(PAUSE, PAUSE_BYTES)
        packet.rest.pause.vector = 0
        priority: i64
        for priority in range(8):
            packet.rest.pause.quanta[priority] = 0
            packet.rest.pause.causes[priority] = -1
        return packet

    @cython.cfunc
    def count_sent(self, port: Port, packet: Packet) -> Nothing:
        priority: i64
        for priority in range(8):
            port.pfc_sent[priority] += packet.rest.pause.vector >> priority & 1
            if packet.rest.pause.quanta[priority]:
                port.xoff_sent[priority] += 1
                branch: Branch = self.branches[packet.rest.pause.causes[priority]]
                branch.frames += 1
                branch.last_ps = port.clock.now_ps

    @cython.cfunc
    def retire(self, packet: Packet) -> Nothing:
        self.frames_under_way -= 1
        self.engine.ledger.pool.give_back(packet)
