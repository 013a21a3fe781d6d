"""The virtual clock, in integer picoseconds. Events due at one time fire in the order they were scheduled."""

import cython

if not cython.compiled:
    from .native import EXPIRE, NEVER, Event, Events, EventStore, Packet, Ref, flag, i64, u64


@cython.cclass
class Actor:
    """Anything that an event can be addressed to. The engine keeps every actor alive."""

    @cython.cfunc
    def fire(self, code: i64, packet: Packet) -> None:
        raise NotImplementedError


@cython.cfunc
@cython.inline
def earlier(left: Event, right: Event) -> flag:
    return left.time_ps < right.time_ps or (left.time_ps == right.time_ps and left.order < right.order)


@cython.cfunc
@cython.inline
def lane_of(delay_ps: i64) -> i64:
    spread: u64 = 2654435761
    return (spread * delay_ps >> 20) & 255


@cython.final
@cython.cclass
class Clock:
    """Events with one delay are already in order, so they form a lane and only its head is in the heap."""

    now_ps: i64
    scheduled: i64
    heap: Events
    lane_tails: Events
    store: EventStore
    spare: Event

    def __init__(self) -> None:
        self.lane_tails.resize(256)

    @cython.cfunc
    def schedule(self, delay_ps: i64, actor: Actor, code: i64, packet: Packet) -> None:
        event: Event = self.spare
        if event is cython.NULL:
            self.store.resize(self.store.size() + 1)
            event = cython.address(self.store.back())
        else:
            self.spare = event.next
        self.scheduled += 1
        event.time_ps = self.now_ps + delay_ps
        event.order = self.scheduled
        event.delay_ps = delay_ps
        event.next = cython.NULL
        event.actor = cython.cast(Ref, actor)
        event.code = code
        event.packet = packet

        lane: i64 = lane_of(delay_ps)
        tail: Event = self.lane_tails[lane]
        self.lane_tails[lane] = event
        if tail is not cython.NULL and tail.delay_ps == delay_ps:
            tail.next = event
            return
        slot: i64 = self.heap.size()
        self.heap.push_back(event)
        while slot > 0 and earlier(event, self.heap[(slot - 1) >> 1]):
            self.heap[slot] = self.heap[(slot - 1) >> 1]
            slot = (slot - 1) >> 1
        self.heap[slot] = event

    @cython.cfunc
    def next_ps(self) -> i64:
        return NEVER if self.heap.empty() else self.heap[0].time_ps

    @cython.cfunc
    def step(self) -> None:
        event: Event = self.heap[0]
        successor: Event = event.next
        if successor is cython.NULL:
            lane: i64 = lane_of(event.delay_ps)
            if self.lane_tails[lane] is event:
                self.lane_tails[lane] = cython.NULL
            successor = self.heap.back()
            self.heap.pop_back()
        if not self.heap.empty():
            self.sink(successor)
        self.now_ps = event.time_ps
        event.next = self.spare
        self.spare = event
        cython.cast(Actor, event.actor).fire(event.code, event.packet)

    @cython.cfunc
    def sink(self, event: Event) -> None:
        size: i64 = self.heap.size()
        slot: i64 = 0
        child: i64 = 1
        while child < size:
            if child + 1 < size and earlier(self.heap[child + 1], self.heap[child]):
                child += 1
            if not earlier(self.heap[child], event):
                break
            self.heap[slot] = self.heap[child]
            slot = child
            child = 2 * slot + 1
        self.heap[slot] = event


@cython.final
@cython.cclass
class Timer(Actor):
    """A deadline that is cheap to push back: it schedules again only when its old event comes due."""

    clock: Clock
    owner: Actor
    code: i64
    deadline_ps: i64
    event_ps: i64

    def __init__(self, clock: Clock, owner: Actor, code: i64) -> None:
        self.clock = clock
        self.owner = owner
        self.code = code
        self.deadline_ps = NEVER
        self.event_ps = NEVER

    @cython.cfunc
    def set(self, deadline_ps: i64) -> None:
        self.deadline_ps = deadline_ps
        if deadline_ps < self.event_ps:
            self.event_ps = deadline_ps
            self.clock.schedule(deadline_ps - self.clock.now_ps, self, EXPIRE, cython.NULL)

    @cython.cfunc
    def fire(self, code: i64, packet: Packet) -> None:
        if self.clock.now_ps != self.event_ps:
            return  # overtaken by an earlier deadline
        self.event_ps = NEVER
        if self.deadline_ps > self.clock.now_ps:
            self.set(self.deadline_ps)
        else:
            self.deadline_ps = NEVER
            self.owner.fire(self.code, cython.NULL)
