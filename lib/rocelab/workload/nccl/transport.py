"""Connections between ranks. Data moves in slices, each only after its receiver has said clear-to-send."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from rocelab.spec.nccl import NcclSpec
from rocelab.workload.graph import Graph

SLOTS = 8  # of a connection's buffer
CLEAR_TO_SEND_BYTES = 64
_SPLIT_ALIGNMENT_BYTES = 128


class Slice(NamedTuple):
    size_bytes: int
    clear_op: int
    data_ops: list[int]


class Connection:
    """One way, on one channel. Each end asks for its next slice, and whichever asks first makes it."""

    def __init__(self, graph: Graph, nccl: NcclSpec, source: str, target: str, *label: str | int) -> None:
        self.graph = graph
        self.nccl = nccl
        self.ends = source, target
        self.label = label
        self.flows: dict[int, int] = {}
        self.made = 0
        self.answer = graph.answer(self.flow(0))
        self.awaited: dict[bool, deque[Slice]] = {}  # by whether the sender is the end that has not asked yet

    def flow(self, number: int) -> int:
        if number not in self.flows:
            back_dscp = self.nccl.fifo_class >> 2 if self.nccl.fifo_class else None
            self.flows[number] = self.graph.connect(*self.ends, *self.label, number, back_dscp=back_dscp)
        return self.flows[number]

    def next_slice(self, size_bytes: int, for_sender: bool) -> Slice:
        if waiting := self.awaited.get(for_sender):
            found = waiting.popleft()
            assert found.size_bytes == size_bytes, "the two ends of a connection disagree"
            if not waiting:
                del self.awaited[for_sender]
            return found
        graph, count = self.graph, self.nccl.queue_pairs
        if self.nccl.splits_data:
            part_bytes = -(-size_bytes // (count * _SPLIT_ALIGNMENT_BYTES)) * _SPLIT_ALIGNMENT_BYTES
            parts = list(enumerate(pieces(size_bytes, part_bytes)))
        else:
            parts = [(self.made % count, size_bytes)]
        self.made += 1
        clear_op = graph.message(self.answer, CLEAR_TO_SEND_BYTES)
        made = Slice(size_bytes, clear_op, [graph.message(self.flow(number), each) for number, each in parts])
        for op in made.data_ops:
            graph.engine.add_dependency(op, clear_op, True)
        self.awaited.setdefault(not for_sender, deque()).append(made)
        return made


def pieces(size_bytes: int, most_bytes: int) -> list[int]:
    whole, rest_bytes = divmod(size_bytes, most_bytes)
    return [most_bytes] * whole + [rest_bytes] * bool(rest_bytes)


class Lane:
    """What one rank does on one channel, slice after slice, with `window` slices under way on each connection."""

    def __init__(self, graph: Graph, start_op: int, window: int = SLOTS) -> None:
        self.graph = graph
        self.start_op = self.last_op = start_op
        self.window = window
        self.consumed: dict[Connection, deque[int]] = {}
        self.unacknowledged: dict[Connection, deque[list[int]]] = {}

    def step(self, size_bytes: int, sources: Sequence[Connection], targets: Sequence[Connection]) -> None:
        """Take a slice from each source and pass one to each target."""
        require = self.graph.engine.add_dependency
        ready_op = self.last_op = self.graph.delay(0, self.last_op)
        for connection in sources:
            incoming = connection.next_slice(size_bytes, False)
            consumed = self.consumed.setdefault(connection, deque())
            require(incoming.clear_op, consumed.popleft() if len(consumed) == self.window else self.start_op)
            consumed.append(ready_op)
            for op in incoming.data_ops:
                require(ready_op, op, True)
        for connection in targets:
            outgoing = connection.next_slice(size_bytes, True)
            unacknowledged = self.unacknowledged.setdefault(connection, deque())
            for op in unacknowledged.popleft() if len(unacknowledged) == self.window else ():
                require(ready_op, op)
            unacknowledged.append(outgoing.data_ops)
            for op in outgoing.data_ops:
                require(op, ready_op)

    def end(self) -> int:
        sent = [op for slices in self.unacknowledged.values() for ops in slices for op in ops]
        return self.graph.join([self.last_op, *sent]) if sent else self.last_op


class Communicator:
    """A group of hosts. Its queue pairs last from one collective to the next, and so do their rates."""

    def __init__(self, graph: Graph, nccl: NcclSpec, hosts: Sequence[str], label: str = "") -> None:
        self.graph = graph
        self.nccl = nccl
        self.hosts = hosts
        self.ranks = len(hosts)
        self.label = label
        self.connections: dict[tuple[int, int, int], Connection] = {}

    def connection(self, source: int, target: int, channel: int) -> Connection:
        key = source % self.ranks, target % self.ranks, channel
        if key not in self.connections:
            ends = self.hosts[key[0]], self.hosts[key[1]]
            self.connections[key] = Connection(self.graph, self.nccl, *ends, self.label, channel)
        return self.connections[key]
