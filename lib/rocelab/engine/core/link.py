"""Nodes, their ports, and the cable between two ports: store and forward, one frame at a time."""

from collections.abc import Mapping

import cython

from rocelab.engine.settings import PoolSettings, PortSettings

if not cython.compiled:
    from .buffer import Pool
    from .clock import Actor, Clock
    from .engine import Engine
    from .ledger import Ledger
    from .native import (
        ARRIVE,
        DATA,
        LINK_DOWN,
        NEVER,
        OBEY_PAUSE,
        PAUSE,
        PIPELINE,
        WAKE,
        WIRE,
        Fifo,
        Ints,
        Ints8,
        Ints64,
        Packet,
        Ref,
        Refs8,
        flag,
        i64,
        u64,
    )
    from .packets import fifo_pop
    from .pfc import PriorityGroup, obey_pause
    from .queue import Queue
    from .randomness import Stream
    from .scheduler import Scheduler
    from .watchdog import configure_watchdog

TRILLION = cython.declare(i64, 10**12)


@cython.cclass
class Node(Actor):
    engine: Engine
    clock: Clock
    ledger: Ledger
    number: i64
    ports: list[Port]
    pools: dict[str, Pool]
    latency_ps: i64

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.clock = engine.clock
        self.ledger = engine.ledger
        self.number = len(engine.nodes)
        self.ports = []
        self.pools = {}

    @cython.cfunc
    def configure_pools(self, pools: Mapping[str, PoolSettings]) -> None:
        """Leaves every pool unused, for the ports to bring back what they hold."""
        pool: Pool
        # Accounts with no profile draw on the nameless pool, which only the chip's memory bounds.
        for name, settings in {**pools, "": PoolSettings(NEVER >> 1)}.items():
            pool = self.pools.setdefault(name, Pool())
            pool.shared_bytes = settings.shared_bytes
            pool.headroom_bytes = settings.headroom_bytes
        for pool in self.pools.values():
            pool.used_bytes = 0
            pool.headroom_used_bytes = 0

    @cython.cfunc
    def receive(self, port: Port, packet: Packet) -> None:
        raise NotImplementedError

    @cython.cfunc
    def ready_mask(self, port: Port) -> i64:
        """The queues that could send now."""
        return port.backlog_mask & ~port.paused_mask

    @cython.cfunc
    def has_more(self, port: Port) -> flag:
        """Whether to look again when the frame being sent ends."""
        return port.backlog_mask & ~port.paused_mask != 0

    @cython.cfunc
    def dequeue(self, queue: Queue) -> Packet:
        raise NotImplementedError

    @cython.cfunc
    def flush(self, queue: Queue, reason: i64) -> None:
        while queue.packets.head is not cython.NULL:
            self.ledger.drop(queue.pop(), queue.port, True, queue.index, reason)


@cython.final
@cython.cclass
class Port(Actor):
    engine: Engine
    clock: Clock
    node: Node
    peer: Port
    number: i64
    mac: i64
    stream: Stream
    up: flag
    speed_mbps: i64
    delay_ps: i64
    gap_bytes: i64
    loss_per_trillion: i64  # of the frames that come in
    loss_stream: Stream

    mtu_bytes: i64
    dscp_to_class: Ints64
    class_to_group: Ints
    class_to_queue: Ints
    remarks: flag
    class_to_dscp: Ints
    priority_to_queue: Ints8
    obeys_mask: i64
    reaction_ps: i64

    queues: list[Queue]
    groups: list[PriorityGroup]
    queue_refs: Refs8
    group_refs: Refs8
    scheduler: Scheduler
    backlog_mask: i64
    paused_mask: i64
    pause_frame: Fifo  # at most one: a newer word for a priority replaces the waiting one
    busy_until_ps: i64
    wake_pending: flag

    rx_packets: i64
    rx_bytes: i64
    xoff_sent: Ints8
    pfc_sent: Ints8
    pfc_received: Ints8
    pfc_lost: i64

    def __init__(self, node: Node, mac: i64, seed: u64) -> None:
        self.engine = node.engine
        self.clock = node.clock
        self.node = node
        self.number = len(node.engine.ports)
        self.mac = mac
        self.gap_bytes = node.engine.sizes.gap
        self.stream = Stream(seed)
        self.loss_stream = Stream(~seed)
        self.scheduler = Scheduler()
        self.queues = [Queue(self, index) for index in range(8)]
        self.groups = [PriorityGroup(self, index) for index in range(8)]
        for index in range(8):
            self.queue_refs[index] = cython.cast(Ref, self.queues[index])
            self.group_refs[index] = cython.cast(Ref, self.groups[index])

    @cython.cfunc
    def configure(self, settings: PortSettings) -> None:
        self.mtu_bytes = settings.mtu_bytes
        for dscp, traffic_class in enumerate(settings.dscp_to_class):
            self.dscp_to_class[dscp] = traffic_class
        self.class_to_group.clear()
        self.class_to_queue.clear()
        for group, queue in zip(settings.class_to_group, settings.class_to_queue, strict=True):
            self.class_to_group.push_back(group)
            self.class_to_queue.push_back(queue)
        self.remarks = settings.class_to_dscp is not None
        self.class_to_dscp.clear()
        for dscp in settings.class_to_dscp or ():
            self.class_to_dscp.push_back(dscp)
        self.obeys_mask = sum(1 << priority for priority in settings.obeys_pause)
        self.reaction_ps = settings.reaction_ps
        self.scheduler.configure(settings.queues)
        index: i64
        for index in range(8):
            self.priority_to_queue[index] = settings.priority_to_queue[index]
            self.group(index).configure(settings)
            self.queue(index).account.configure(settings.queues[index].account, self.node.pools)
            self.queue(index).wred.configure(settings.queues[index].wred)
            configure_watchdog(self.queue(index), settings.watchdog)

    @cython.cfunc
    @cython.inline
    def queue(self, index: i64) -> Queue:
        return cython.cast(Queue, self.queue_refs[index])

    @cython.cfunc
    @cython.inline
    def group(self, index: i64) -> PriorityGroup:
        return cython.cast(PriorityGroup, self.group_refs[index])

    @cython.cfunc
    @cython.inline
    def group_for(self, packet: Packet) -> PriorityGroup:
        return self.group(self.class_to_group[self.dscp_to_class[packet.dscp]])

    @cython.cfunc
    @cython.inline
    def time_ps(self, size_bytes: i64) -> i64:
        return (size_bytes * 8_000_000 + self.speed_mbps - 1) // self.speed_mbps

    @cython.cfunc
    def queued_bytes(self) -> i64:
        total_bytes: i64 = 0
        index: i64
        for index in range(8):
            total_bytes += self.queue(index).account.used_bytes
        return total_bytes

    @cython.cfunc
    def kick(self) -> None:
        """There may be something to send. A port with nothing waiting costs no event."""
        if self.wake_pending:
            return
        if self.clock.now_ps < self.busy_until_ps:
            self.wake_pending = True
            self.clock.schedule(self.busy_until_ps - self.clock.now_ps, self, WAKE, cython.NULL)
        else:
            self.send_next()

    @cython.cfunc
    def send_next(self) -> None:
        packet: Packet
        if self.pause_frame.head is not cython.NULL:
            packet = fifo_pop(cython.address(self.pause_frame))
            self.engine.spreading.count_sent(self, packet)
        else:
            ready_mask: i64 = self.node.ready_mask(self)
            if not ready_mask:
                return
            queue: Queue = self.queue(self.scheduler.pick(ready_mask))
            self.wake_pending = True  # freeing the buffer may kick this very port
            packet = self.node.dequeue(queue)
            self.wake_pending = False
            self.scheduler.charge(queue.index, packet.length_bytes)
            queue.tx_packets += 1
            queue.tx_bytes += packet.length_bytes
            queue.last_tx_ps = self.clock.now_ps
            packet.sent_by = cython.cast(Ref, queue)
            if queue.credits is not None:
                queue.credits.spend(packet)
            self.node.ledger.travelling += 1
            self.node.ledger.last_move_ps = self.clock.now_ps
        frame_ps: i64 = self.time_ps(packet.length_bytes + self.gap_bytes)
        self.busy_until_ps = self.clock.now_ps + frame_ps
        self.clock.schedule(frame_ps + self.delay_ps, self.peer, ARRIVE, packet)
        if self.pause_frame.head is not cython.NULL or self.node.has_more(self):
            self.kick()

    @cython.cfunc
    def fire(self, code: i64, packet: Packet) -> None:
        if code == WAKE:
            self.wake_pending = False
            self.send_next()
        elif code == ARRIVE:
            self.arrive(packet)
        elif code == PIPELINE:
            self.node.ledger.travelling -= 1
            self.node.receive(self, packet)
        else:
            obey_pause(self, packet)

    @cython.cfunc
    def arrive(self, packet: Packet) -> None:
        if not self.up:
            self.lose(packet, LINK_DOWN)
        elif self.loss_per_trillion and self.loss_stream.below(TRILLION) < self.loss_per_trillion:
            self.lose(packet, WIRE)
        elif self.engine.wire is not None and not self.engine.wire.cross(self.peer, packet):
            self.lose(packet, WIRE if self.up else LINK_DOWN)
        else:
            self.accept(packet)

    @cython.cfunc
    def accept(self, packet: Packet) -> None:
        ledger: Ledger = self.node.ledger
        ledger.frames += 1
        if packet.kind == PAUSE:
            self.clock.schedule(self.reaction_ps, self, OBEY_PAUSE, packet)
            return
        self.rx_packets += 1
        self.rx_bytes += packet.length_bytes
        if packet.kind == DATA:
            ledger.packet_hops += 1
        if self.node.latency_ps:
            self.clock.schedule(self.node.latency_ps, self, PIPELINE, packet)
        else:
            ledger.travelling -= 1
            self.node.receive(self, packet)

    @cython.cfunc
    def lose(self, packet: Packet, reason: i64) -> None:
        """A frame lost on the cable is booked to the queue that sent it."""
        if packet.kind == PAUSE:
            self.peer.pfc_lost += 1
            self.engine.spreading.retire(packet)
        else:
            self.node.ledger.travelling -= 1
            self.node.ledger.drop(packet, self.peer, True, cython.cast(Queue, packet.sent_by).index, reason)

    @cython.cfunc
    def set_up(self, up: flag) -> None:
        self.up = up
        if up:
            for group in self.groups:
                if group.announced_mask and group.credits is None:  # the peer forgot the pause when the link went down
                    group.send_xoff()
        else:
            for queue in self.queues:
                self.node.flush(queue, LINK_DOWN)
                queue.resume()
