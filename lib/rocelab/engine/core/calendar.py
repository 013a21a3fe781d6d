"""The events to come. Those due at one time come out in the order in which they went in.

The next few microseconds are a wheel of short buckets, each sorted only when its turn comes. What is due later waits
in a heap, and so does what is added for a bucket that has been sorted already.
"""

import cython

if not cython.compiled:
    from .native import (
        BUCKET_BITS,
        CHUNK_EVENTS,
        LOOKAHEAD,
        LOOKAHEAD_BUCKETS,
        NEVER,
        WHEEL_BUCKETS,
        BucketRef,
        Buckets,
        Chunk,
        ChunkStore,
        Event,
        EventRef,
        Events,
        Nothing,
        Waiting,
        Waitings,
        Words,
        flag,
        i64,
        prefetch,
        stable_sort,
        trailing_zeros,
        u64,
    )


@cython.cfunc
def is_sooner(left: Event, right: Event) -> flag:
    return left.time_ps < right.time_ps


@cython.cfunc
@cython.inline
def precedes(left: Waiting, right: Waiting) -> flag:
    return left.event.time_ps < right.event.time_ps or (
        left.event.time_ps == right.event.time_ps and left.order < right.order
    )


@cython.final
@cython.cclass
class Heap:
    entries: Waitings
    added: i64
    first_ps: i64

    def __init__(self) -> None:
        self.first_ps = NEVER

    @cython.cfunc
    def push(self, event: Event) -> Nothing:
        entry: Waiting
        entry.event = event
        entry.order = self.added
        self.added += 1
        slot: i64 = self.entries.size()
        self.entries.push_back(entry)
        while slot > 0 and event.time_ps < self.entries[(slot - 1) >> 1].event.time_ps:
            self.entries[slot] = self.entries[(slot - 1) >> 1]
            slot = (slot - 1) >> 1
        self.entries[slot] = entry
        self.first_ps = self.entries[0].event.time_ps

    @cython.cfunc
    def pop(self) -> Event:
        first: Event = self.entries[0].event
        last: Waiting = self.entries.back()
        self.entries.pop_back()
        size: i64 = self.entries.size()
        slot: i64 = 0
        child: i64 = 1
        while child < size:
            if child + 1 < size and precedes(self.entries[child + 1], self.entries[child]):
                child += 1
            if not precedes(self.entries[child], last):
                break
            self.entries[slot] = self.entries[child]
            slot = child
            child = 2 * slot + 1
        if size:
            self.entries[slot] = last
        self.first_ps = self.entries[0].event.time_ps if size else NEVER
        return first


@cython.final
@cython.cclass
class Calendar:
    ready: Events  # sorted, from `position` on
    position: i64
    cursor: i64  # the first bucket that has not gone to `ready`, counted from time 0
    in_wheel: i64
    spare: Chunk
    buckets: Buckets
    occupied: Words  # a bit for each bucket
    late: Heap
    far: Heap
    store: ChunkStore

    def __init__(self) -> None:
        self.buckets.resize(WHEEL_BUCKETS)
        self.occupied.resize(WHEEL_BUCKETS // 64)
        self.late = Heap()
        self.far = Heap()

    @cython.cfunc
    @cython.inline
    def add(self, event: Event) -> Nothing:
        ahead: i64 = (event.time_ps >> BUCKET_BITS) - self.cursor
        if ahead < 0:
            self.late.push(event)
        elif ahead >= WHEEL_BUCKETS:
            self.far.push(event)
        else:
            slot: i64 = event.time_ps >> BUCKET_BITS & WHEEL_BUCKETS - 1
            bucket: BucketRef = cython.address(self.buckets[slot])
            if bucket.tail is cython.NULL or bucket.tail.count == CHUNK_EVENTS:
                self.extend(bucket, slot)
            bucket.tail.events[bucket.tail.count] = event
            bucket.tail.count += 1
            self.in_wheel += 1

    @cython.cfunc
    @cython.inline
    def extend(self, bucket: BucketRef, slot: i64) -> Nothing:
        if self.spare is cython.NULL:
            self.store.resize(self.store.size() + 1)
            self.spare = cython.address(self.store.back())
        chunk: Chunk = self.spare
        self.spare = chunk.next
        chunk.next = cython.NULL
        chunk.count = 0
        one: u64 = 1
        if bucket.tail is cython.NULL:
            bucket.head = chunk
            self.occupied[slot >> 6] |= one << (slot & 63)
        else:
            bucket.tail.next = chunk
        bucket.tail = chunk

    @cython.cfunc
    @cython.inline
    def waiting(self) -> i64:
        size: i64 = self.ready.size()
        return size - self.position

    @cython.cfunc
    @cython.inline
    def take(self, now_ps: i64, until_ps: i64, event: EventRef) -> flag:
        """The next event, if one is due by `until_ps`."""
        if self.waiting() < LOOKAHEAD:
            self.refill(now_ps, until_ps)
        if self.waiting() and self.ready[self.position].time_ps <= self.late.first_ps:
            if self.ready[self.position].time_ps > until_ps:
                return False
            event[0] = self.ready[self.position]
            self.position += 1
            return True
        if self.late.first_ps > until_ps or self.late.entries.empty():
            return False
        event[0] = self.late.pop()
        return True

    @cython.cfunc
    def refill(self, now_ps: i64, until_ps: i64) -> Nothing:
        """Not far past the present unless nothing else is left, since what is then added takes the slower heap."""
        if self.position > 64 * LOOKAHEAD:
            self.ready.erase(self.ready.begin(), self.ready.begin() + self.position)
            self.position = 0
        while self.waiting() < 2 * LOOKAHEAD:
            last: i64 = (now_ps >> BUCKET_BITS) + LOOKAHEAD_BUCKETS
            if not self.waiting() and self.late.entries.empty():
                last = until_ps >> BUCKET_BITS
            if self.cursor > last or not (self.in_wheel or self.far.first_ps != NEVER):
                return
            following: i64 = self.next_occupied() if self.in_wheel else self.far.first_ps >> BUCKET_BITS
            if following > last:
                return
            if self.in_wheel:
                self.drain(following & WHEEL_BUCKETS - 1)
                following += 1
            self.cursor = following
            while self.far.first_ps != NEVER and self.far.first_ps >> BUCKET_BITS < following + WHEEL_BUCKETS:
                self.add(self.far.pop())

    @cython.cfunc
    @cython.inline
    def next_occupied(self) -> i64:
        bucket: i64 = self.cursor
        word: u64 = self.occupied[(bucket & WHEEL_BUCKETS - 1) >> 6] >> (bucket & 63)
        while not word:
            bucket = (bucket | 63) + 1
            word = self.occupied[(bucket & WHEEL_BUCKETS - 1) >> 6]
        return bucket + trailing_zeros(word)

    @cython.cfunc
    @cython.inline
    def drain(self, slot: i64) -> Nothing:
        bucket: BucketRef = cython.address(self.buckets[slot])
        prefetch(self.buckets[slot + 2 & WHEEL_BUCKETS - 1].head)
        first: i64 = self.ready.size()
        chunk: Chunk = bucket.head
        index: i64
        while chunk is not cython.NULL:
            for index in range(chunk.count):
                self.ready.push_back(chunk.events[index])
            chunk = chunk.next
        bucket.tail.next = self.spare
        self.spare = bucket.head
        bucket.head = bucket.tail = cython.NULL
        one: u64 = 1
        self.occupied[slot >> 6] &= ~(one << (slot & 63))
        end: i64 = self.ready.size()
        self.in_wheel -= end - first
        self.sort(first, end)

    @cython.cfunc
    @cython.inline
    def sort(self, first: i64, end: i64) -> Nothing:
        """By insertion, which suits buckets that are small or nearly in order, until that has proved wrong."""
        moves_left: i64 = 16 * (end - first)
        index: i64
        for index in range(first + 1, end):
            event: Event = self.ready[index]
            slot: i64 = index
            while slot > first and event.time_ps < self.ready[slot - 1].time_ps:
                self.ready[slot] = self.ready[slot - 1]
                slot -= 1
            self.ready[slot] = event
            moves_left -= index - slot
            if moves_left < 0:
                stable_sort(self.ready.begin() + first, self.ready.end(), is_sooner)
                return
