"""ETS: strict queues first, highest number first; the rest share by weight."""

import cython

from rocelab.engine.settings import QueueSettings

if not cython.compiled:
    from .native import Ints8, i64

# Credit per round and unit of weight. Small, so that shares hold over a few packets too.
QUANTUM_BYTES = cython.declare(i64, 64)
# What WRR charges for any packet. It matters only against a DWRR queue on the same port.
WRR_PACKET_BYTES = cython.declare(i64, 4096)


@cython.final
@cython.cclass
class Scheduler:
    """Deficit round robin in its surplus form: a queue sends while in credit and repays the overdraft."""

    strict_mask: i64
    by_packet_mask: i64
    weights: Ints8
    credit_bytes: Ints8
    turn: i64

    @cython.cfunc
    def configure(self, queues: tuple[QueueSettings, ...]) -> None:
        self.strict_mask = sum(1 << n for n, queue in enumerate(queues) if queue.scheduler.kind == "strict")
        self.by_packet_mask = sum(1 << n for n, queue in enumerate(queues) if queue.scheduler.kind == "wrr")
        for index, queue in enumerate(queues):
            self.weights[index] = queue.scheduler.weight

    @cython.cfunc
    def pick(self, ready_mask: i64) -> i64:
        index: i64 = 7
        if ready_mask & self.strict_mask:
            ready_mask &= self.strict_mask
        elif ready_mask & (ready_mask - 1):
            return self.pick_by_weight(ready_mask)
        while not ready_mask >> index & 1:
            index -= 1
        self.credit_bytes[index] = 0  # sending unopposed runs up no debt
        return index

    @cython.cfunc
    def pick_by_weight(self, ready_mask: i64) -> i64:
        while True:
            if not ready_mask >> self.turn & 1:
                self.credit_bytes[self.turn] = min(self.credit_bytes[self.turn], 0)
            elif self.credit_bytes[self.turn] > 0:
                return self.turn
            self.turn = (self.turn + 1) & 7
            if ready_mask >> self.turn & 1:
                self.credit_bytes[self.turn] += self.weights[self.turn] * QUANTUM_BYTES

    @cython.cfunc
    def charge(self, index: i64, length_bytes: i64) -> None:
        self.credit_bytes[index] -= WRR_PACKET_BYTES if self.by_packet_mask >> index & 1 else length_bytes
