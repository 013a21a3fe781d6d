"""From a lab's workload entries to workloads on its fabric."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence

from rocelab.errors import InputError, suggest
from rocelab.fabric.model import Fabric
from rocelab.spec.fields import Problems
from rocelab.spec.tree import Table, place_of
from rocelab.spec.workload import Entry
from rocelab.workload.patterns import Workload, pairs_of

MAX_FLOWS = 262_144
MAX_MESSAGES = 10_000_000


def resolve_workloads(entries: Sequence[Entry], tree: Table, fabric: Fabric, seed: int) -> tuple[Workload, ...]:
    """`tree` is the lab that `entries` were read from, for the places in errors."""
    hosts = dict.fromkeys(host.name for host in fabric.hosts)
    names = [str(entry.name or f"{entry.kind}{position + 1}") for position, entry in enumerate(entries)]
    by_lower_case = {name.lower(): name for name in reversed(names)}
    problems = Problems()
    workloads: dict[str, Workload] = {}
    flows = messages = 0
    for position, (name, entry) in enumerate(zip(names, entries, strict=True)):
        where = f"{place_of(tree, ('workload', position))}: workload.{name}"
        try:
            if name.lower() in workloads:
                raise ValueError("an earlier entry has this name; rename one")
            for before in entry.after:
                if before.lower() not in by_lower_case:
                    raise ValueError(f"after: no entry is named {before!r}; {suggest(before, names)}")
            after = tuple(by_lower_case[before.lower()] for before in entry.after)
            pairs = pairs_of(entry, name, hosts, seed)
        except ValueError as error:
            problems.add(f"{where}: {error}")
            continue
        workload = Workload(name, entry.kind, entry.size_bytes, pairs, entry.dscp, entry.start_ps, after)
        workloads[name.lower()] = workload
        flows += len(pairs)
        messages += len(pairs) * workload.steps
        if flows > MAX_FLOWS or messages > MAX_MESSAGES:
            raise InputError(f"{where}: passes the limit of {MAX_FLOWS:,} flows or {MAX_MESSAGES:,} messages in a lab")
    problems.check()
    try:
        graphlib.TopologicalSorter({entry.name: entry.after for entry in workloads.values()}).prepare()
    except graphlib.CycleError as error:
        circle = " after ".join(reversed(error.args[1]))
        raise InputError(f"{place_of(tree, ['workload'])}: workload: none can start: {circle}; remove one") from None
    return tuple(workloads.values())
