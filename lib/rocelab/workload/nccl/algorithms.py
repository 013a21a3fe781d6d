"""The collectives that run on every channel: rings, chains, trees, and halving and doubling.

Each function builds one rank's part, from the op at which that rank starts, and returns the op at which it ends.
"""

from __future__ import annotations

from functools import lru_cache

from rocelab.spec.nccl import NcclSpec
from rocelab.workload.model import Extent, shares
from rocelab.workload.nccl.transport import SLOTS, Communicator, Lane, Layout, pieces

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


def _neighbours(group: Communicator, rank: int, channel: int) -> tuple[int, int, int]:
    """Its position in that channel's ring, and the ranks before and after it."""
    order, positions = group.ring(channel)
    return positions[rank], order[positions[rank] - 1], order[(positions[rank] + 1) % group.ranks]


def ring(group: Communicator, rank: int, size_bytes: int, start_op: int, laps: int) -> int:
    """One lap gathers or scatters, and an all-reduce takes two. A rank passes on each slice as it arrives."""
    ranks, hops = group.ranks, laps * (group.ranks - 1)
    ends = []
    for channel, portion_bytes in enumerate(_portions(group.nccl, size_bytes)):
        lane = Lane(group.graph, start_op, SLOTS // _RING_SLICE_SLOTS)
        position, before, after = _neighbours(group, rank, channel)
        for round_bytes in pieces(portion_bytes, ranks * 2 * _ring_slice_bytes(group.nccl)):
            chunk_bytes, longer = divmod(round_bytes, ranks)
            for step in range(hops + 1):
                for slice_bytes in _ring_slices(group.nccl, chunk_bytes + ((position - step) % ranks < longer)):
                    sources = [group.connection(before, rank, channel)] if step else []
                    lane.step(slice_bytes, sources, [group.connection(rank, after, channel)] if step < hops else [])
        ends.append(lane.end())
    return group.graph.join(ends)


def ring_extent(nccl: NcclSpec, ranks: int, size_bytes: int, laps: int) -> Extent:
    portions = _portions(nccl, size_bytes)
    rounds, rest_bytes = divmod(portions[0], ranks * 2 * _ring_slice_bytes(nccl))
    slices = 2 * rounds + len(_ring_slices(nccl, -(-rest_bytes // ranks)))
    return Extent(ranks * len(portions), ranks * len(portions) * laps * (ranks - 1) * slices)


def chain(group: Communicator, rank: int, size_bytes: int, start_op: int, root: int, ends_there: bool) -> int:
    """Once round the ring, from a broadcast's root or to a reduce's."""
    ends = []
    for channel, portion_bytes in enumerate(_portions(group.nccl, size_bytes)):
        lane = Lane(group.graph, start_op)
        position, before, after = _neighbours(group, rank, channel)
        position = (position - group.ring(channel)[1][root] - ends_there) % group.ranks
        sources = [group.connection(before, rank, channel)] if position else []
        targets = [group.connection(rank, after, channel)] if position < group.ranks - 1 else []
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


def _relatives(group: Communicator, rank: int, channel: int) -> tuple[list[int], list[int]]:
    """Its parent, if any, and its children. The servers form the tree, and each has a chain behind its NIC's rank."""
    server = group.places[rank][0]
    line = group.in_server(server, channel)
    at = line.index(rank)
    if at:
        return [line[at - 1]], line[at + 1 : at + 2]
    parents, children = _family(len(group.servers), channel // group.nics % 2 == 1)
    above = [group.in_server(parents[server], channel)[0]] if server in parents else []
    return above, line[1:2] + [group.in_server(child, channel)[0] for child in children[server]]


def _tree_chunk_bytes(nccl: NcclSpec, layout: Layout, portion_bytes: int) -> int:
    chunk_bytes, depth = _slot_bytes(nccl), len(layout.servers).bit_length() - 1 + layout.width - 1
    for least_bytes, per_level in _TREE_CHUNK_STEPS:
        while chunk_bytes > least_bytes and portion_bytes // chunk_bytes < per_level * depth:
            chunk_bytes //= 2
    return chunk_bytes


def tree(group: Communicator, rank: int, size_bytes: int, start_op: int) -> int:
    """An all-reduce up and down two binary trees, which take the channels in turn."""
    ends = []
    for channel, portion_bytes in enumerate(_portions(group.nccl, size_bytes)):
        above, below = _relatives(group, rank, channel)
        from_above, from_below = ([group.connection(peer, rank, channel) for peer in side] for side in (above, below))
        to_above, to_below = ([group.connection(rank, peer, channel) for peer in side] for side in (above, below))
        up, down = Lane(group.graph, start_op), Lane(group.graph, start_op)
        for slice_bytes in pieces(portion_bytes, _tree_chunk_bytes(group.nccl, group, portion_bytes)):
            up.step(slice_bytes, from_below, to_above or to_below)
            if above:
                down.step(slice_bytes, from_above, to_below)
        ends += [up.end(), down.end()]
    return group.graph.join(ends)


def tree_extent(nccl: NcclSpec, layout: Layout, size_bytes: int) -> Extent:
    portions = _portions(nccl, size_bytes)
    flows = 2 * (layout.ranks - 1) * len(portions)
    return Extent(flows, flows * -(-portions[0] // _tree_chunk_bytes(nccl, layout, portions[0])))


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
