"""WRED and ECN: one probability curve over the queue's instantaneous depth."""

import cython

from rocelab.engine.settings import WredSettings

if not cython.compiled:
    from .native import CE, NOT_ECT, Packet, WredRef, flag, i64
    from .queue import Queue


@cython.cfunc
def configure_wred(wred: WredRef, settings: WredSettings | None) -> None:
    wred.marks = settings is not None and settings.marks
    wred.drops = settings is not None and settings.drops
    if settings is not None:
        wred.min_bytes = settings.min_bytes
        wred.max_bytes = settings.max_bytes
        wred.max_percent = settings.max_percent


@cython.cfunc
@cython.inline
def wred_chooses(queue: Queue) -> flag:
    depth_bytes: i64 = queue.account.used_bytes
    if depth_bytes <= queue.wred.min_bytes:
        return False
    if depth_bytes > queue.wred.max_bytes:
        return True
    draw: i64 = queue.port.stream.below(100 * (queue.wred.max_bytes - queue.wred.min_bytes))
    return draw < queue.wred.max_percent * (depth_bytes - queue.wred.min_bytes)


@cython.cfunc
@cython.inline
def drops_arrival(queue: Queue, packet: Packet) -> flag:
    return queue.wred.drops and not (queue.wred.marks and packet.ecn != NOT_ECT) and wred_chooses(queue)


@cython.cfunc
@cython.inline
def marks_departure(queue: Queue, packet: Packet) -> flag:
    """By what the packet leaves behind."""
    return queue.wred.marks and packet.ecn != NOT_ECT and packet.ecn != CE and wred_chooses(queue)
