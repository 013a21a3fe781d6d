"""Asks the processor for the memory that coming events will need. It changes nothing but the speed.

A large fabric does not fit the caches, and each hop follows a chain of pointers. So each link of that chain is
fetched a few events after the one that leads to it.
"""

import cython

if not cython.compiled:
    from .calendar import Calendar
    from .link import Port
    from .native import ARRIVE, LOOKAHEAD, WAKE, EventRef, Hop, Nothing, Octets, Ref, i64, prefetch, trailing_zeros
    from .queue import Queue


@cython.cfunc
@cython.inline
def fetch(start: Ref, lines: i64) -> Nothing:
    line: i64
    for line in range(lines):
        prefetch(cython.cast(Octets, start) + 64 * line)


@cython.cfunc
@cython.inline
def likely_queue(port: Ref) -> Ref:
    return cython.cast(Port, port).queue_refs[trailing_zeros(cython.cast(Port, port).backlog_mask | 128)]


@cython.cfunc
@cython.inline
def look_ahead(calendar: Calendar) -> Nothing:
    if calendar.waiting() < LOOKAHEAD - 1:
        return
    event: EventRef = cython.address(calendar.ready[calendar.position + LOOKAHEAD - 2])
    fetch(event.actor, 4)
    prefetch(event.packet)
    event = cython.address(calendar.ready[calendar.position + 5])
    if event.code == ARRIVE:
        prefetch(event.packet.hop)
    elif event.code == WAKE:
        fetch(likely_queue(event.actor), 4)
        fetch(cython.cast(Ref, cython.cast(Port, event.actor).node), 3)
    event = cython.address(calendar.ready[calendar.position + 2])
    if event.code == WAKE:
        prefetch(cython.cast(Queue, likely_queue(event.actor)).packets.head)
    elif event.code == ARRIVE and event.packet.hop is not cython.NULL:
        hop: Hop = event.packet.hop
        fetch(hop.queue, 4)
        fetch(hop.group, 3)
        fetch(hop.egress, 4)
