"""A collective on its own, timed as nccl-tests times it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rocelab.spec.nccl import NcclSpec
from rocelab.workload.graph import Graph
from rocelab.workload.model import Built, Extent
from rocelab.workload.nccl.operation import Operation
from rocelab.workload.nccl.transport import Communicator


@dataclass(frozen=True)
class Benchmark:
    """Iterations follow each other rank by rank, and there is a barrier between two sizes."""

    hosts: tuple[str, ...]
    operations: tuple[Operation, ...]
    iterations: int = 1

    def extent(self, nccl: NcclSpec) -> Extent:
        extents = [operation.extent(nccl, len(self.hosts)) for operation in self.operations]
        return Extent(max(each.flows for each in extents), self.iterations * sum(each.messages for each in extents))

    def build(self, graph: Graph, begin_op: int, nccl: NcclSpec) -> Built:
        group = Communicator(graph, nccl, self.hosts)
        barriers = [begin_op]
        for operation in self.operations:
            last_ops = [barriers[-1]] * group.ranks
            for _ in range(self.iterations):
                last_ops = [operation.build(group, rank, op) for rank, op in enumerate(last_ops)]
            barriers.append(graph.join(last_ops))

        def report() -> dict[str, Any]:
            sizes = [self._row(each, graph.span_us(*barriers[n : n + 2])) for n, each in enumerate(self.operations)]
            first, finished = self.operations[0], sizes[-1]["time_us"] is not None
            means = {
                key: round(sum(row[key] for row in sizes) / len(sizes), 6) if finished else None
                for key in ("algbw_gbs", "busbw_gbs")
            }
            root = first.root if first.kind in ("broadcast", "reduce") else None
            details = {"algorithm": first.way(nccl), "ranks": list(self.hosts), "root": root}
            return means | details | {"iterations": self.iterations, "sizes": sizes}

        return Built(barriers[-1], report)

    def _row(self, operation: Operation, total_us: float | None) -> dict[str, Any]:
        time_us = total_us and total_us / self.iterations
        algbw_gbs = time_us and operation.size_bytes / time_us / 1e3
        return {
            "size_bytes": operation.size_bytes,
            "time_us": time_us and round(time_us, 6),
            "algbw_gbs": algbw_gbs and round(algbw_gbs, 6),
            "busbw_gbs": algbw_gbs and round(algbw_gbs * operation.bus_factor(len(self.hosts)), 6),
        }
