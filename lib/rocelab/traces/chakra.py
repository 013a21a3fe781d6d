"""Reads Chakra execution traces: protobuf messages, each after its length, in one file for each rank."""

from __future__ import annotations

import graphlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rocelab import units
from rocelab.traces.model import Call, Group, Recording

_COMPUTE, _SEND, _RECEIVE, _COLLECTIVE = 4, 5, 6, 7
_COLLECTIVES = dict(enumerate(("allreduce", "reduce", "allgather", "gather", "scatter", "broadcast", "alltoall")))
_COLLECTIVES |= {7: "reducescatter", 8: "reducescatter", 9: "allreduce"}  # the last is a barrier
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("is cut short, or is no Chakra trace")


def _chunk(data: bytes, at: int) -> tuple[bytes, int]:
    length, at = _varint(data, at)
    if at + length > len(data):
        raise ValueError("is cut short, or is no Chakra trace")
    return data[at : at + length], at + length


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 in _FIXED_BYTES:
            at += _FIXED_BYTES[tag & 7]
        elif tag & 7 in (0, 2):
            value, at = _chunk(message, at) if tag & 7 else _varint(message, at)
            yield tag >> 3, value
        else:
            raise ValueError("is no Chakra trace")


def _numbers(value: int | bytes) -> Iterator[int]:
    """Of a repeated field, packed or not."""
    if isinstance(value, int):
        yield value
        return
    at = 0
    while at < len(value):
        number, at = _varint(value, at)
        yield number


@dataclass
class _Node:
    kind: int
    control: list[int]
    data: list[int]
    time_us: int
    attributes: dict[str, Any]

    def number(self, name: str) -> int:
        value = self.attributes.get(name, 0)
        return value if isinstance(value, int) else 0

    @property
    def group_name(self) -> str:
        return repr(self.attributes.get("pg_name", ""))


def _nodes(data: bytes) -> dict[int, _Node]:
    nodes = {}
    _, at = _chunk(data, 0)  # the metadata
    while at < len(data):
        message, at = _chunk(data, at)
        node, plain = _Node(0, [], [], 0, {}), {}
        for number, value in _fields(message):
            if number in (4, 5):
                (node.control if number == 4 else node.data).extend(_numbers(value))
            elif number == 10 and isinstance(value, bytes):
                parts = dict(_fields(value))
                name = repr(parts.pop(1, b""))[2:-1]
                node.attributes[name] = next((each for key, each in parts.items() if key > 2), 0)
            elif isinstance(value, int):
                plain[number] = value
        node.kind, node.time_us = plain.get(3, 0), plain.get(7, 0)
        nodes[plain.get(1, 0)] = node
    on_gpu = [node for node in nodes.values() if node.kind >= _SEND and not node.number("is_cpu_op")]
    for node in (node for node in nodes.values() if on_gpu and node.kind >= _SEND and node.number("is_cpu_op")):
        node.kind = _COMPUTE  # the CPU's call of what one of those does
    return nodes


def read_chakra(files: Mapping[int, bytes], ranks: int | None) -> Recording:
    """`files` are by rank. Raises ValueError."""
    graphs = {rank: _nodes(data) for rank, data in files.items()}
    every = [node for nodes in graphs.values() for node in nodes.values()]
    peers = [node.number(key) for node in every if node.kind in (_SEND, _RECEIVE) for key in ("comm_src", "comm_dst")]
    listed = _listed_groups(next(iter(files.values())))
    known = max([*graphs, *peers, *(rank for members in listed.values() for rank in members)]) + 1
    recording = Recording(max(ranks or 0, known), eager=True)
    if not ranks and not listed and known > 1:
        recording.note(f"by its files and peers, the job has {known:,} ranks; --ranks says otherwise")
    if recording.ranks < 2:
        raise ValueError(
            "does not say how many ranks the job has; put the other ranks' files beside it, or give --ranks"
        )
    users: dict[str, dict[int, None]] = {}
    for rank, nodes in sorted(graphs.items()):
        for node in (node for node in nodes.values() if node.kind == _COLLECTIVE):
            users.setdefault(node.group_name, {})[rank] = None
    if len(graphs) == recording.ranks:
        listed = {name: tuple(members) for name, members in users.items()} | listed
    elif len(users) > 1 and users.keys() - listed.keys():
        recording.note("the ranks of its process groups are not in the trace, so each is taken as all ranks")
    groups = {name: Group(name, listed.get(name) or tuple(range(recording.ranks))) for name in users}
    times_cpu = not any(node.kind == _COMPUTE and not node.number("is_cpu_op") for node in every)
    for rank, nodes in graphs.items():
        recording.programs[rank] = _program(nodes, groups, times_cpu, recording)
    return recording


def _listed_groups(data: bytes) -> dict[str, tuple[int, ...]]:
    """A trace from PyTorch holds them as JSON in one of its first nodes. No ranks listed means all."""
    found = re.findall(
        rb'"pg_name": ?"([^"]{0,80})"[^{}]{0,400}?"ranks": ?(\[[0-9][0-9, ]{0,500000}\])', data[: 1 << 24]
    )
    return {repr(name): tuple(json.loads(members)) for name, members in found}


def _program(nodes: dict[int, _Node], groups: dict[str, Group], times_cpu: bool, recording: Recording) -> list[Call]:
    waits = _waits(nodes, True)
    if waits is None:  # PyTorch's converter writes a node's caller as its control dependency
        waits = _waits(nodes, False)
        recording.note("its control dependencies go in circles, so only the data dependencies are kept")
    if waits is None:
        raise ValueError("its nodes depend on each other in a cycle")
    positions: dict[int, int] = {}
    calls: list[Call] = []
    for key in _in_order(waits):
        node, after = nodes[key], sorted(positions[each] for each in waits[key])
        call = Call("compute", after)
        size_bytes, op = node.number("comm_size"), _COLLECTIVES.get(node.number("comm_type"))
        if node.kind in (_SEND, _RECEIVE):
            op, end = ("send", "comm_dst") if node.kind == _SEND else ("recv", "comm_src")
            call = Call(op, after, size_bytes, peer=node.number(end), tag=node.number("comm_tag"))
        elif node.kind == _COLLECTIVE and op is None:
            recording.note(f"collectives of type {node.number('comm_type')} are not understood, and are left out")
        elif node.kind == _COLLECTIVE and op:
            call = Call(op, after, size_bytes, group=groups[node.group_name])
            if op in ("allgather", "gather"):
                call.size_bytes *= len(groups[node.group_name].members)
                recording.note("a gather's comm_size is taken as one rank's part")
            if op in ("broadcast", "reduce", "gather", "scatter"):
                recording.note("a root is taken as the group's first rank")
        elif node.number("is_cpu_op") and not times_cpu:
            recording.note("CPU nodes keep their dependencies but take no time")
        else:
            call.time_ps = node.time_us * units.PS_PER_US
        positions[key] = len(calls)
        calls.append(call)
    return calls


def _waits(nodes: dict[int, _Node], with_control: bool) -> dict[int, list[int]] | None:
    """None for a cycle."""
    waits = {
        key: sorted({each for each in (*node.data, *(node.control * with_control)) if each in nodes and each != key})
        for key, node in nodes.items()
    }
    try:
        graphlib.TopologicalSorter(waits).prepare()
    except graphlib.CycleError:
        return None
    return waits


def _in_order(waits: dict[int, list[int]]) -> Iterator[int]:
    """As in the file, but each node after those that it waits for. Ranks match their collectives by this order."""
    done: set[int] = set()
    for key in waits:
        stack = [(key, iter(waits[key]))]
        while stack:
            if (earlier := next((each for each in stack[-1][1] if each not in done), None)) is not None:
                stack.append((earlier, iter(waits[earlier])))
            elif (finished := stack.pop()[0]) not in done:
                done.add(finished)
                yield finished
