"""Traffic patterns: who sends how much to whom, and what each message waits for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from rocelab.fabric.model import select
from rocelab.seeds import derive
from rocelab.spec.workload import Entry


@dataclass(frozen=True)
class Workload:
    """A workload entry with its hosts worked out. Each pair is one queue pair."""

    name: str
    kind: str
    size_bytes: int
    pairs: tuple[tuple[str, str], ...]
    dscp: int | None
    start_ps: int
    after: tuple[str, ...]

    @property
    def steps(self) -> int:
        return 2 * (len(self.pairs) - 1) if self.kind == "allreduce" else 1

    @property
    def bus_factor(self) -> float | None:
        """What nccl-tests multiplies size / time by; None for what is not a collective."""
        return self.steps / len(self.pairs) if self.kind == "allreduce" else None

    def messages(self) -> Iterator[tuple[int, int, int | None]]:
        """(pair, bytes, the earlier message that must have arrived first), step by step."""
        ranks = len(self.pairs)
        if self.kind != "allreduce":
            yield from ((pair, self.size_bytes, None) for pair in range(ranks))
            return
        # In each step a rank passes on the chunk that it has just received from the rank before it.
        chunk_bytes, longer_chunks = divmod(self.size_bytes, ranks)
        for step in range(self.steps):
            for rank in range(ranks):
                received = (step - 1) * ranks + (rank - 1) % ranks if step else None
                yield rank, chunk_bytes + ((rank - step) % ranks < longer_chunks), received


def pairs_of(entry: Entry, name: str, hosts: dict[str, None], seed: int) -> tuple[tuple[str, str], ...]:
    """Raises ValueError with the fix."""
    if entry.sources and entry.targets:
        sources, targets = select(entry.sources, hosts), select(entry.targets, hosts)
        if len(targets) > 1:
            raise ValueError(f"{entry.kind} goes to one host; use a permutation, or one entry for each")
        if entry.kind == "flow" and len(sources) > 1:
            raise ValueError("a flow comes from one host; use kind: incast for several")
        if targets[0] in sources:
            raise ValueError(f"{targets[0]} would send to itself; take it out of from")
        return tuple((source, targets[0]) for source in sources)

    ranks = select(entry.hosts or (), hosts)
    if len(ranks) < 2:
        raise ValueError(f"{entry.kind} needs at least two hosts")
    if entry.kind == "allreduce" and entry.size_bytes < len(ranks):
        raise ValueError(f"size must be at least one byte for each of the {len(ranks)} hosts")
    shift = 1 if entry.shift is None else entry.shift
    if shift % len(ranks) == 0:
        raise ValueError(f"shift {shift} makes each of the {len(ranks)} hosts send to itself; choose another")
    order = ranks
    if entry.kind == "permutation" and entry.shift is None:
        order = sorted(ranks, key=lambda host: derive(seed, name, host))  # one random cycle
    target_of = {host: order[(rank + shift) % len(order)] for rank, host in enumerate(order)}
    return tuple((host, target_of[host]) for host in ranks)
