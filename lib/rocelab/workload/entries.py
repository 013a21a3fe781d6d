"""From one entry to its pattern on a fabric. Mistakes raise ValueError with the fix."""

from __future__ import annotations

from itertools import chain, cycle, zip_longest

from rocelab import units
from rocelab.fabric.model import Fabric, find_node, select
from rocelab.seeds import derive
from rocelab.spec.workload import Checkpoint, Collective, Directed, Entry, Inference, Permutation, Ranked, Training
from rocelab.workload.benchmark import Benchmark
from rocelab.workload.model import Pattern
from rocelab.workload.nccl.operation import Operation
from rocelab.workload.patterns import Bursts, Requests, Transfers
from rocelab.workload.training import Job

_LONGEST_JOB_PS = 3600 * units.PS_PER_S


class PatternMaker:
    def __init__(self, fabric: Fabric, seed: int) -> None:
        self.fabric = fabric
        self.seed = seed
        self.hosts = dict.fromkeys(host.name for host in fabric.hosts)

    def make(self, entry: Entry, name: str) -> Pattern:
        if isinstance(entry, Directed):
            return self.directed(entry, name)
        assert isinstance(entry, Permutation | Collective | Training)
        hosts = select(entry.hosts, self.hosts)
        if len(hosts) < 2:
            raise ValueError(f"{entry.kind} needs at least two hosts")
        if isinstance(entry, Permutation):
            return self.permutation(entry, name, hosts)
        ranks = self.placed(entry, name, hosts)
        return _benchmark(entry, ranks) if isinstance(entry, Collective) else _job(entry, ranks)

    def directed(self, entry: Directed, name: str) -> Pattern:
        sources, targets = select(entry.sources, self.hosts), select(entry.targets, self.hosts)
        if both := sorted(set(sources) & set(targets)):
            raise ValueError(f"{both[0]} would send to itself; take it out of from")
        if isinstance(entry, Inference):
            sizes_bytes = entry.size_bytes, entry.response_bytes
            ends, salt = (tuple(sources), tuple(targets)), derive(self.seed, name)
            return Requests(*ends, entry.requests, entry.rate_per_s, *sizes_bytes, entry.service_ps, salt)
        pairs = tuple(zip(sources, cycle(targets)))
        if isinstance(entry, Checkpoint):
            return Bursts(pairs, entry.size_bytes, entry.count, entry.period_ps)
        if len(targets) > 1:
            raise ValueError(f"{entry.kind} goes to one host; use a permutation, or one entry for each")
        if entry.kind == "flow" and len(sources) > 1:
            raise ValueError("a flow comes from one host; use kind: incast for several")
        return Transfers(pairs, entry.size_bytes)

    def permutation(self, entry: Permutation, name: str, hosts: list[str]) -> Transfers:
        shift = 1 if entry.shift is None else entry.shift
        if shift % len(hosts) == 0:
            raise ValueError(f"shift {shift} makes each of the {len(hosts)} hosts send to itself; choose another")
        order = self.shuffled(name, hosts) if entry.shift is None else hosts
        target_of = {host: order[(rank + shift) % len(order)] for rank, host in enumerate(order)}
        return Transfers(tuple((host, target_of[host]) for host in hosts), entry.size_bytes)

    def shuffled(self, name: str, hosts: list[str]) -> list[str]:
        return sorted(hosts, key=lambda host: derive(self.seed, name, host))

    def placed(self, entry: Ranked, name: str, hosts: list[str]) -> tuple[str, ...]:
        """The hosts by rank."""
        if entry.placement != "spread":
            return tuple(self.shuffled(name, hosts) if entry.placement == "random" else hosts)
        by_switch: dict[str, list[str]] = {}
        for host in hosts:
            by_switch.setdefault(self.fabric.peer(self.fabric.nodes[host].ports[0]).node, []).append(host)
        return tuple(filter(None, chain.from_iterable(zip_longest(*by_switch.values()))))


def _benchmark(entry: Collective, ranks: tuple[str, ...]) -> Benchmark:
    root = 0 if entry.root is None else ranks.index(find_node(entry.root, dict.fromkeys(ranks)))
    sizes_bytes = entry.sizes_bytes or (entry.size_bytes or 0,)
    if entry.kind in ("allgather", "reducescatter", "alltoall") and min(sizes_bytes) < len(ranks):
        raise ValueError(f"size must be at least one byte for each of the {len(ranks)} hosts")
    operations = (Operation(entry.kind, each, entry.algorithm, root, entry.skew or 0) for each in sizes_bytes)
    return Benchmark(ranks, tuple(operations), entry.iterations)


def _job(entry: Training, ranks: tuple[str, ...]) -> Job:
    slowness_permille = dict.fromkeys(ranks, 1000)
    for patterns, permille in entry.stragglers.items():
        try:
            slowness_permille |= dict.fromkeys(select(patterns.split(","), dict.fromkeys(ranks)), permille)
        except ValueError as error:
            raise ValueError(f"stragglers: {error}") from None
    job = Job(entry, ranks, tuple(slowness_permille.values()))
    widths, hosts = job.widths, f"the {len(ranks)} hosts"
    if len(ranks) % (copy := widths["tensor"] * widths["pipeline"]):
        raise ValueError(f"one copy of the model takes {copy} ranks (tensor times pipeline), which must divide {hosts}")
    if entry.data and entry.data.ranks not in (None, widths["data"]):
        raise ValueError(f"tensor and pipeline leave {widths['data']} data ranks of {hosts}; correct data.ranks")
    if widths["data"] > 1 and not entry.data:
        raise ValueError(f"{widths['data']} copies of the model must share their gradients; add data: {{size: 64MB}}")
    if widths["data"] % widths["expert"]:
        raise ValueError(f"experts are spread within a data group, so expert.ranks must divide its {widths['data']}")
    if entry.steps * job.compute_ps * max(job.slowness_permille) // 1000 > _LONGEST_JOB_PS:
        raise ValueError("computes for longer than the limit of 3600s; use fewer steps")
    return job
