"""One collective of one size, by nccl-tests' name."""

from __future__ import annotations

from dataclasses import dataclass

from rocelab.spec.nccl import NcclSpec
from rocelab.workload.model import Extent
from rocelab.workload.nccl import algorithms, hierarchy, p2p
from rocelab.workload.nccl.transport import Communicator, Layout


@dataclass(frozen=True)
class Operation:
    kind: str
    size_bytes: int  # the whole buffer
    algorithm: str | None = None  # None leaves it to NCCL_ALGO
    root: int = 0
    skew: float = 0
    returns: bool = False  # an all-to-all's way back, on which each rank sends what it was sent

    def way(self, nccl: NcclSpec, layout: Layout) -> str:
        if self.kind in ("alltoall", "sendrecv", "gather", "scatter"):
            return "p2p"
        if self.kind in ("broadcast", "reduce"):
            return "ring"
        asked = self.algorithm or (nccl.algorithm and (nccl.algorithm if self.kind == "allreduce" else "ring"))
        if asked in (None, "hierarchical"):
            return "hierarchical" if layout.is_grid else "ring"
        return str(asked)

    def bus_factor(self, ranks: int) -> float:
        """What nccl-tests multiplies size / time by."""
        if self.kind in ("broadcast", "reduce", "sendrecv"):
            return 1
        return (2 if self.kind == "allreduce" else 1) * (ranks - 1) / ranks

    def build(self, group: Communicator, rank: int, start_op: int) -> int:
        """One rank's part. Returns the op at which it ends."""
        kind, size_bytes, way = self.kind, self.size_bytes, self.way(group.nccl, group)
        if kind == "alltoall":
            parts = p2p.skewed_shares(size_bytes, group.ranks, self.skew)
            return p2p.exchange(group, rank, lambda source, target: parts[source if self.returns else target], start_op)
        if kind in ("gather", "scatter"):
            each, end = p2p.skewed_shares(size_bytes, group.ranks, 0), kind == "gather"
            return p2p.exchange(group, rank, lambda *pair: each[pair[not end]] * (pair[end] == self.root), start_op)
        if kind == "sendrecv":
            sent_op = p2p.transfer(group, rank, rank + 1, size_bytes, start_op, True)
            return group.graph.join([sent_op, p2p.transfer(group, rank - 1, rank, size_bytes, start_op, False)])
        if kind in ("broadcast", "reduce"):
            return algorithms.chain(group, rank, size_bytes, start_op, self.root, kind == "reduce")
        if way == "hierarchical":
            return hierarchy.hierarchical(group, rank, size_bytes, start_op, kind)
        if way == "ring":
            return algorithms.ring(group, rank, size_bytes, start_op, 2 if kind == "allreduce" else 1)
        return (algorithms.tree if way == "tree" else algorithms.halving_doubling)(group, rank, size_bytes, start_op)

    def extent(self, nccl: NcclSpec, layout: Layout) -> Extent:
        kind, size_bytes, way, ranks = self.kind, self.size_bytes, self.way(nccl, layout), layout.ranks
        nccl = nccl if way == "hierarchical" else nccl.with_nics(layout.nics)
        if kind == "alltoall":
            found = p2p.transfer_extent(nccl, ranks * (ranks - 1), -(-size_bytes // ranks))
        elif way == "p2p":
            found = p2p.transfer_extent(nccl, ranks, size_bytes if kind == "sendrecv" else -(-size_bytes // ranks))
        elif way == "hierarchical":
            found = hierarchy.hierarchical_extent(nccl, layout, size_bytes, kind)
        elif kind in ("broadcast", "reduce"):
            found = algorithms.chain_extent(nccl, ranks, size_bytes)
        elif way == "ring":
            found = algorithms.ring_extent(nccl, ranks, size_bytes, 2 if kind == "allreduce" else 1)
        elif way == "tree":
            found = algorithms.tree_extent(nccl, layout, size_bytes)
        else:
            found = algorithms.halving_doubling_extent(nccl, ranks, size_bytes)
        return Extent(found.flows * nccl.queue_pairs, found.messages * (nccl.queue_pairs if nccl.splits_data else 1))
