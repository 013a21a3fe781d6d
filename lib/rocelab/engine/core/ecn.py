"""WRED and ECN: one probability curve over the queue's instantaneous depth."""

import cython

from rocelab.engine.settings import WredSettings

if not cython.compiled:
    from .native import CE, NOT_ECT, Packet, flag, i64
    from .randomness import Stream


@cython.final
@cython.cclass
class Wred:
    stream: Stream
    marks: flag
    drops: flag
    min_bytes: i64
    max_bytes: i64
    max_percent: i64

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    @cython.cfunc
    def configure(self, settings: WredSettings | None) -> None:
        self.marks = settings is not None and settings.marks
        self.drops = settings is not None and settings.drops
        if settings is not None:
            self.min_bytes = settings.min_bytes
            self.max_bytes = settings.max_bytes
            self.max_percent = settings.max_percent

    @cython.cfunc
    def chooses(self, depth_bytes: i64) -> flag:
        if depth_bytes <= self.min_bytes:
            return False
        if depth_bytes > self.max_bytes:
            return True
        draw: i64 = self.stream.below(100 * (self.max_bytes - self.min_bytes))
        return draw < self.max_percent * (depth_bytes - self.min_bytes)

    @cython.cfunc
    def drops_arrival(self, packet: Packet, depth_bytes: i64) -> flag:
        if not self.drops or (self.marks and packet.ecn != NOT_ECT):
            return False
        return self.chooses(depth_bytes)

    @cython.cfunc
    def marks_departure(self, packet: Packet, depth_bytes: i64) -> flag:
        """`depth_bytes` is what the packet leaves behind."""
        if not self.marks or packet.ecn == NOT_ECT or packet.ecn == CE or not self.chooses(depth_bytes):
            return False
        packet.ecn = CE
        return True
