"""A shared-buffer switch chip: route, classify, admit, queue, mark."""

import cython

from rocelab.engine.settings import SwitchSettings

if not cython.compiled:
    from .buffer import charge, fits, release
    from .credits import return_credits
    from .detours import Detours
    from .ecn import drops_arrival, marks_departure
    from .engine import Engine
    from .forwarding import NO_PORT, RouteTable, balancer_for
    from .link import Node, Port
    from .native import (
        BUFFER_FULL,
        CE,
        DATA,
        EGRESS_LIMIT,
        ETHERNET_BYTES,
        FOREIGN,
        LINK_DOWN,
        MTU,
        NO_ROUTE,
        TO_CPU,
        TTL_EXPIRED,
        WATCHDOG,
        WRED,
        Hop,
        Nothing,
        Packet,
        Ref,
        flag,
        i32,
        i64,
        u64,
    )
    from .pfc import ADMITTED, PriorityGroup
    from .queue import Queue
    from .randomness import Stream


@cython.final
@cython.cclass
class Switch(Node):
    cell_bytes: i32
    buffer_bytes: i64
    held_bytes: i64
    scatters: flag  # the data packets of a flow over several ways
    routes: RouteTable
    detours: Detours | None
    salt: u64
    stream: Stream

    def __init__(self, engine: Engine, salt: u64, seed: u64) -> None:
        super().__init__(engine)
        self.routes = RouteTable()
        self.salt = salt
        self.stream = Stream(seed)

    @cython.cfunc
    def configure(self, settings: SwitchSettings) -> None:
        self.cell_bytes = settings.cell_bytes
        self.buffer_bytes = settings.buffer_bytes
        self.latency_ps = settings.latency_ps
        self.routes.balancer = balancer_for(self, settings.balancing)
        self.scatters = settings.balancing.policy != "ecmp" or self.detours is not None
        self.ledger.epoch += 1
        self.configure_pools(settings.pools)
        port: Port
        for port, port_settings in zip(self.ports, settings.ports, strict=True):
            port.configure(port_settings)

    @cython.cfunc
    @cython.inline
    def receive(self, port: Port, packet: Packet) -> Nothing:
        hop: Hop = packet.hop
        if (
            hop is not cython.NULL
            and hop.ingress == cython.cast(Ref, port)
            and hop.epoch == self.ledger.epoch
            and hop.dscp_in == packet.dscp
            and not packet.altered
            and packet.length_bytes - ETHERNET_BYTES <= port.mtu_bytes
            and not self.ledger.stormed_queues
        ):
            packet.dscp = hop.dscp_out
            packet.hop = hop.next
            self.enqueue(cython.cast(PriorityGroup, hop.group), cython.cast(Queue, hop.queue), packet)
        else:
            self.route(port, packet)

    @cython.cfunc
    def route(self, port: Port, packet: Packet) -> Nothing:
        """Look the packet up, and keep the answer for those of its flow that follow."""
        traffic_class: i64 = port.dscp_to_class[packet.dscp]
        group: PriorityGroup = port.group(port.class_to_group[traffic_class])
        packet.in_port = port.number
        index: i64 = self.routes.port_for(packet) if self.detours is None else self.detours.port_for(port, packet)
        if index == TO_CPU:
            self.engine.hand_over(port, packet)
            return
        reason: i64 = self.ingress_verdict(group, packet, index)
        if reason == TTL_EXPIRED and packet.kind == FOREIGN:
            self.engine.copy_out(port, packet)  # for the switch's kernel to answer, as traceroute expects
        if reason != ADMITTED:
            self.ledger.drop(packet, port, False, group.index, reason)
            return

        egress: Port = self.ports[index]
        queue: Queue = egress.queue(egress.class_to_queue[traffic_class])
        dscp_in: i64 = packet.dscp
        if egress.remarks:
            packet.dscp = egress.class_to_dscp[traffic_class]
        if packet.kind == DATA:
            queue.blocking_of(packet.flow).cross(queue.number)
        hop: Hop = packet.hop
        packet.hop = cython.NULL
        if hop is not cython.NULL and not packet.altered and not (packet.kind == DATA and self.scatters):
            hop.ingress = cython.cast(Ref, port)
            hop.group = cython.cast(Ref, group)
            hop.queue = cython.cast(Ref, queue)
            hop.egress = cython.cast(Ref, egress)
            hop.epoch, hop.dscp_in, hop.dscp_out = self.ledger.epoch, dscp_in, packet.dscp
            if hop.next is cython.NULL and not egress.peer.is_nic:
                hop.next = self.ledger.pool.new_hop()
            packet.hop = hop.next
        self.enqueue(group, queue, packet)

    @cython.cfunc
    def enqueue(self, group: PriorityGroup, queue: Queue, packet: Packet) -> Nothing:
        packet.cell_bytes = (packet.length_bytes + self.cell_bytes - 1) // self.cell_bytes * self.cell_bytes
        reason: i64 = self.egress_verdict(queue, packet)
        if reason == EGRESS_LIMIT:
            packet = self.contend(queue, group, packet)
        if reason != ADMITTED:
            self.ledger.drop(packet, queue.port, True, queue.index, reason)
            return
        reason = group.admit(packet.cell_bytes, queue.number)
        if reason != ADMITTED:
            self.ledger.drop(packet, group.port, False, group.index, reason)
            return

        charge(cython.address(queue.account), packet.cell_bytes)
        self.held_bytes += packet.cell_bytes
        packet.group = cython.cast(Ref, group)
        packet.ttl -= 1
        queue.push(packet)
        if not queue.paused:
            queue.port.kick()

    @cython.cfunc
    def contend(self, queue: Queue, group: PriorityGroup, packet: Packet) -> Packet:
        """Draw lots for a full queue's last place, and return the loser.

        Perfect clocks keep ports in one order for ever, so the same sender would always win. Real ones
        jitter: packets that come within one frame time get equal chances.
        """
        if queue.packets.head is cython.NULL or queue.paused_since_empty:
            return packet
        tail: Packet = queue.packets.tail
        rival: PriorityGroup = cython.cast(PriorityGroup, tail.group)
        if (
            rival is group
            or tail.cell_bytes != packet.cell_bytes
            or self.clock.now_ps - queue.tail_arrival_ps >= queue.port.time_ps(tail.length_bytes + queue.port.gap_bytes)
            or not fits(cython.address(group.account), packet.cell_bytes)
        ):
            return packet
        queue.contenders += 1
        if queue.port.stream.below(queue.contenders):
            return packet
        group.admit(packet.cell_bytes, queue.number)
        packet.group = cython.cast(Ref, group)
        packet.ttl -= 1
        queue.replace_tail(packet)
        rival.release(tail.cell_bytes, queue.number)
        return tail

    @cython.cfunc
    def ingress_verdict(self, group: PriorityGroup, packet: Packet, index: i64) -> i64:
        if packet.length_bytes - ETHERNET_BYTES > group.port.mtu_bytes:
            return MTU
        twin: Queue = group.port.queue(group.index)
        if twin.watchdog is not None and twin.watchdog.stormed:
            if twin.watchdog.discards() and twin.watchdog.broadcom:
                return WATCHDOG
            twin.watchdog.storm_rx_packets += 1
        if index == NO_PORT:
            return NO_ROUTE
        return TTL_EXPIRED if packet.ttl <= 1 else ADMITTED

    @cython.cfunc
    @cython.inline
    def egress_verdict(self, queue: Queue, packet: Packet) -> i64:
        if not queue.port.up:
            return LINK_DOWN
        if packet.length_bytes - ETHERNET_BYTES > queue.port.mtu_bytes:
            return MTU
        if self.ledger.stormed_queues and queue.watchdog is not None and queue.watchdog.discards():
            return WATCHDOG
        if drops_arrival(queue, packet):
            return WRED
        if not fits(cython.address(queue.account), packet.cell_bytes):
            return EGRESS_LIMIT
        return BUFFER_FULL if self.held_bytes + packet.cell_bytes > self.buffer_bytes else ADMITTED

    @cython.cfunc
    @cython.inline
    def take(self, queue: Queue) -> Packet:
        packet: Packet = queue.pop()
        return_credits(packet)
        self.held_bytes -= packet.cell_bytes
        release(cython.address(queue.account), packet.cell_bytes)
        cython.cast(PriorityGroup, packet.group).release(packet.cell_bytes, queue.number)
        return packet

    @cython.cfunc
    @cython.inline
    def dequeue(self, queue: Queue) -> Packet:
        packet: Packet = self.take(queue)
        if marks_departure(queue, packet):
            packet.ecn = CE
            queue.ecn_marks += 1
        return packet

    @cython.cfunc
    def flush(self, queue: Queue, reason: i64) -> Nothing:
        while queue.packets.head is not cython.NULL:
            self.ledger.drop(self.take(queue), queue.port, True, queue.index, reason)
