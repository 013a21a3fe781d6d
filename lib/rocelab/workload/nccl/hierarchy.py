"""Collectives in stages: rings inside each server, and between the servers one ring for each place in them."""

from __future__ import annotations

from rocelab.spec.nccl import NcclSpec
from rocelab.workload.model import Extent, shares
from rocelab.workload.nccl.algorithms import ring, ring_extent
from rocelab.workload.nccl.transport import Communicator, Layout

# By kind: (whether between servers, laps).
_STAGES = {
    "allreduce": ((False, 1), (True, 2), (False, 1)),
    "reducescatter": ((False, 1), (True, 1)),
    "allgather": ((True, 1), (False, 1)),
}
_MOST_PIECES = 16
_PIECE_WORTH_BYTES = 128 << 10  # for each rank; with less, the latency of a further lap costs more than overlap gains


def _pieces(ranks: int, size_bytes: int) -> list[int]:
    return shares(size_bytes, min(max(size_bytes // (ranks * _PIECE_WORTH_BYTES), 1), _MOST_PIECES))


def hierarchical(group: Communicator, rank: int, size_bytes: int, start_op: int, kind: str) -> int:
    """Pieces of the buffer follow each other through the stages, so that those overlap."""
    last_ops = [start_op] * len(_STAGES[kind])
    for piece_bytes in _pieces(group.ranks, size_bytes):
        op = start_op
        for stage, (across, laps) in enumerate(_STAGES[kind]):
            own_bytes = shares(piece_bytes, group.width)[group.places[rank][1]] if across else piece_bytes
            part, number = group.part(rank, across)
            op = last_ops[stage] = ring(part, number, own_bytes, group.graph.join([op, last_ops[stage]]), laps)
    return last_ops[-1]


def hierarchical_extent(nccl: NcclSpec, layout: Layout, size_bytes: int, kind: str) -> Extent:
    pieces = _pieces(layout.ranks, size_bytes)
    flows = messages = 0
    for across, laps in _STAGES[kind]:
        ranks = len(layout.servers) if across else layout.width
        each = ring_extent(nccl, ranks, -(-pieces[0] // layout.width) if across else pieces[0], laps)
        flows += each.flows * layout.width * across
        messages += each.messages * layout.ranks // ranks * len(pieces)
    return Extent(flows, messages)
