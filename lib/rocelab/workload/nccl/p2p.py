"""Send and receive, and the all-to-all that NCCL makes of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, pairwise

from rocelab.spec.nccl import NcclSpec
from rocelab.workload.model import Extent, shares
from rocelab.workload.nccl.transport import Communicator, Lane, pieces

_CHANNELS_PER_PEER = 2
_BATCH_PEERS = 8  # a channel works on this many at once


def _chunk_bytes(nccl: NcclSpec) -> int:
    return min(nccl.p2p_chunk_bytes, nccl.buffer_bytes // 8)


def _parts(nccl: NcclSpec, size_bytes: int) -> list[int]:
    count = min(_CHANNELS_PER_PEER, nccl.channels, -(-2 * size_bytes // _chunk_bytes(nccl)))
    return shares(size_bytes, count) if size_bytes else []


@lru_cache(maxsize=8)
def _rounds(ranks: int) -> dict[int, int]:
    """By the distance from sender to receiver, its round. Triangular numbers scatter the peers of a batch."""
    power = 1 << (ranks - 1).bit_length()
    distances = (number * (number + 1) // 2 % power for number in range(power))
    return {distance: turn for turn, distance in enumerate(each for each in distances if each < ranks)}


def _channel(group: Communicator, distance: int, part: int) -> int:
    """Rounds take the channels in bit-reversed order, of as many as the next power of two."""
    bits = (group.nccl.channels - 1).bit_length()
    turn = _rounds(group.ranks)[distance % group.ranks] % 2**bits
    return (int(f"{turn:0{bits}b}"[::-1], 2) + part) % (1 << bits)


def _move(group: Communicator, source: int, target: int, part: int, size_bytes: int, start_op: int, sends: bool) -> int:
    way = [group.connection(source, target, _channel(group, target - source, part))]
    lane = Lane(group.graph, start_op)
    for slice_bytes in pieces(size_bytes, _chunk_bytes(group.nccl)):
        lane.step(slice_bytes, [] if sends else way, way if sends else [])
    return lane.end()


def transfer(group: Communicator, source: int, target: int, size_bytes: int, start_op: int, sends: bool) -> int:
    """The sender's half or the receiver's. Returns the op at which it ends."""
    parts = enumerate(_parts(group.nccl, size_bytes))
    return group.graph.join([_move(group, source, target, part, each, start_op, sends) for part, each in parts])


def transfer_extent(nccl: NcclSpec, pairs: int, size_bytes: int) -> Extent:
    flows = pairs * len(_parts(nccl, size_bytes))
    return Extent(flows, flows + pairs * (size_bytes // _chunk_bytes(nccl)))


def exchange(group: Communicator, rank: int, bytes_between: Callable[[int, int], int], start_op: int) -> int:
    """In each round a rank sends so far ahead and receives from as far behind. A channel takes them in batches."""
    graph, ranks = group.graph, group.ranks
    rounds: dict[int, dict[int, list[tuple[int, int, int, int, bool]]]] = {}  # by channel and distance
    for distance in filter(None, _rounds(ranks)):
        for source, target in ((rank, (rank + distance) % ranks), ((rank - distance) % ranks, rank)):
            for part, each in enumerate(_parts(group.nccl, bytes_between(source, target))):
                moves = rounds.setdefault(_channel(group, distance, part), {}).setdefault(distance, [])
                moves.append((source, target, part, each, source == rank))
    ends = []
    for own in (list(each.values()) for each in rounds.values()):
        last_op = start_op
        for first in range(0, len(own), _BATCH_PEERS):
            batch = [move for each in own[first : first + _BATCH_PEERS] for move in each]
            last_op = graph.join([last_op, *(_move(group, *move[:4], last_op, move[4]) for move in batch)])
        ends.append(last_op)
    return graph.join(ends)


@lru_cache(maxsize=8)
def skewed_shares(size_bytes: int, ranks: int, skew: float) -> list[int]:
    """By receiving rank, by Zipf's law: the nth gets a part in proportion to 1 / n**skew."""
    marks = list(accumulate(round(2**24 / number**skew) for number in range(1, ranks + 1)))
    return [end - start for start, end in pairwise([0, *(size_bytes * mark // marks[-1] for mark in marks)])]
