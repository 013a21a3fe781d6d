"""The collectives that run on every channel: rings, chains, trees, and halving and doubling.

Each function builds one rank's part, from the op at which that rank starts, and returns the op at which it ends.
"""

from __future__ import annotations

from functools import lru_cache

from rocelab.spec.nccl import NcclSpec
from rocelab.workload.model import Extent, shares
from rocelab.workload.nccl.transport import SLOTS, Communicator, Lane, pieces

_CHANNEL_WORTH_BYTES = 32 << 10  # NCCL leaves out channels that would get less
_RING_SLICE_SLOTS = 2  # and two slices make a chunk
# A tree halves its chunk, down to so many bytes, while a channel has fewer than so many chunks for each level.
_TREE_CHUNK_STEPS = ((128 << 10, 8), (64 << 10, 4), (32 << 10, 1))


def _portions(nccl: NcclSpec, size_bytes: int) -> list[int]:
    """By channel."""
    return shares(size_bytes, max(min(nccl.channels, size_bytes // _CHANNEL_WORTH_BYTES), 1))


def _slot_bytes(nccl: NcclSpec) -> int:
    return nccl.buffer_bytes // SLOTS


def _ring_slice_bytes(nccl: NcclSpec) -> int:
    return _RING_SLICE_SLOTS * _slot_bytes(nccl)


def _ring_slices(nccl: NcclSpec, chunk_bytes: int) -> list[int]:
    return pieces(chunk_bytes, max(-(-chunk_bytes // 2), _ring_slice_bytes(nccl) // 32))


def ring(group: Communicator, rank: int, size_bytes: int, start_op: int, laps: int) -> int:
    """One lap gathers or scatters, and an all-reduce takes two. A rank passes on each slice as it arrives."""
    ranks, hops = group.ranks, laps * (group.ranks - 1)
    ends = []
    for channel, portion_bytes in enumerate(_portions(group.nccl, size_bytes)):
        lane = Lane(group.graph, start_op, SLOTS // _RING_SLICE_SLOTS)
        for round_bytes in pieces(portion_bytes, ranks * 2 * _ring_slice_bytes(group.nccl)):
            chunk_bytes, longer = divmod(round_bytes, ranks)
            for step in range(hops + 1):
                for slice_bytes in _ring_slices(group.nccl, chunk_bytes + ((rank - step) % ranks < longer)):
                    sources = [group.connection(rank - 1, rank, channel)] if step else []
                    lane.step(slice_bytes, sources, [group.connection(rank, rank + 1, channel)] if step < hops else [])
        ends.append(lane.end())
    return group.graph.join(ends)


def ring_extent(nccl: NcclSpec, ranks: int, size_bytes: int, laps: int) -> Extent:
    portions = _portions(nccl, size_bytes)
    rounds, rest_bytes = divmod(portions[0], ranks * 2 * _ring_slice_bytes(nccl))
    slices = 2 * rounds + len(_ring_slices(nccl, -(-rest_bytes // ranks)))
    return Extent(ranks * len(portions), ranks * len(portions) * laps * (ranks - 1) * slices)


def chain(group: Communicator, rank: int, size_bytes: int, start_op: int, first: int) -> int:
    """Once round the ring from `first`: a broadcast's root, or the rank after a reduce's."""
    position = (rank - first) % group.ranks
    ends = []
    for channel, portion_bytes in enumerate(_portions(group.nccl, size_bytes)):
        lane = Lane(group.graph, start_op)
        sources = [group.connection(rank - 1, rank, channel)] if position else []
        targets = [group.connection(rank, rank + 1, channel)] if position < group.ranks - 1 else []
        for slice_bytes in pieces(portion_bytes, _slot_bytes(group.nccl)):
            lane.step(slice_bytes, sources, targets)
        ends.append(lane.end())
    return group.graph.join(ends)


def chain_extent(nccl: NcclSpec, ranks: int, size_bytes: int) -> Extent:
    return Extent(ranks * nccl.channels, ranks * (nccl.channels + size_bytes // _slot_bytes(nccl)))


@lru_cache(maxsize=8)
def _family(ranks: int, second: bool) -> tuple[dict[int, int], dict[int, list[int]]]:
    """Parents and children. Odd ranks are the first tree's leaves; the second moves the ranks so that they are not."""

    def placed(position: int) -> int:
        return position if not second else (position + 1) % ranks if ranks % 2 else ranks - 1 - position

    parents: dict[int, int] = {}
    children: dict[int, list[int]] = {rank: [] for rank in range(ranks)}
    for position in range(1, ranks):
        height = position & -position
        to_the_right = position & height << 1 == 0 and position + height < ranks
        parent = parents[placed(position)] = placed(position + height if to_the_right else position - height)
        children[parent].append(placed(position))
    return parents, children


def _tree_chunk_bytes(nccl: NcclSpec, ranks: int, portion_bytes: int) -> int:
    chunk_bytes, depth = _slot_bytes(nccl), ranks.bit_length() - 1
    for least_bytes, per_level in _TREE_CHUNK_STEPS:
        while chunk_bytes > least_bytes and portion_bytes // chunk_bytes < per_level * depth:
            chunk_bytes //= 2
    return chunk_bytes


def tree(group: Communicator, rank: int, size_bytes: int, start_op: int) -> int:
    """An all-reduce up and down two binary trees, which take the channels in turn."""
    ends = []
    for channel, portion_bytes in enumerate(_portions(group.nccl, size_bytes)):
        parents, children = _family(group.ranks, channel % 2 == 1)
        above, below = [parents[rank]] if rank in parents else [], children[rank]
        from_above, from_below = ([group.connection(peer, rank, channel) for peer in side] for side in (above, below))
        to_above, to_below = ([group.connection(rank, peer, channel) for peer in side] for side in (above, below))
        up, down = Lane(group.graph, start_op), Lane(group.graph, start_op)
        for slice_bytes in pieces(portion_bytes, _tree_chunk_bytes(group.nccl, group.ranks, portion_bytes)):
            up.step(slice_bytes, from_below, to_above or to_below)
            if above:
                down.step(slice_bytes, from_above, to_below)
        ends += [up.end(), down.end()]
    return group.graph.join(ends)


def tree_extent(nccl: NcclSpec, ranks: int, size_bytes: int) -> Extent:
    portions = _portions(nccl, size_bytes)
    flows = 2 * (ranks - 1) * len(portions)
    return Extent(flows, flows * -(-portions[0] // _tree_chunk_bytes(nccl, ranks, portions[0])))


def halving_doubling(group: Communicator, rank: int, size_bytes: int, start_op: int) -> int:
    """An all-reduce by exchanges with ever nearer partners, and back. Ranks past a power of two have a deputy."""
    graph, slice_bytes = group.graph, _ring_slice_bytes(group.nccl)
    ends = []
    for channel, portion_bytes in enumerate(_portions(group.nccl, size_bytes)):
        last_op = start_op
        for partner, out_bytes, in_bytes in _exchanges(group.ranks, rank, portion_bytes):
            sending, receiving = (Lane(graph, last_op, SLOTS // _RING_SLICE_SLOTS) for _ in range(2))
            for each_bytes in pieces(out_bytes, slice_bytes):
                sending.step(each_bytes, [], [group.connection(rank, partner, channel)])
            for each_bytes in pieces(in_bytes, slice_bytes):
                receiving.step(each_bytes, [group.connection(partner, rank, channel)], [])
            last_op = graph.join([sending.end(), receiving.end()])
        ends.append(last_op)
    return graph.join(ends)


def _exchanges(ranks: int, rank: int, size_bytes: int) -> list[tuple[int, int, int]]:
    """(partner, bytes out, bytes in)."""
    power = 1 << ranks.bit_length() - 1
    if rank >= power:
        halving = [(rank - power, size_bytes, 0)]
    else:
        halving = [(rank + power, 0, size_bytes)] if rank + power < ranks else []
        for distance in (power >> level for level in range(1, power.bit_length())):
            kept_bytes = (size_bytes + bool(rank & distance)) // 2
            halving.append((rank ^ distance, size_bytes - kept_bytes, kept_bytes))
            size_bytes = kept_bytes
    return halving + [(partner, in_bytes, out_bytes) for partner, out_bytes, in_bytes in reversed(halving)]


def halving_doubling_extent(nccl: NcclSpec, ranks: int, size_bytes: int) -> Extent:
    flows = ranks * ranks.bit_length() * nccl.channels
    return Extent(flows, 2 * flows + 2 * ranks * size_bytes // _ring_slice_bytes(nccl))
