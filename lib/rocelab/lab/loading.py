"""From a lab file to a plan."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rocelab.errors import InputError
from rocelab.fabric.generate import generate
from rocelab.lab.faults import resolve_faults
from rocelab.lab.plan import Expectation, Plan, Setup
from rocelab.lab.setups import make_setup, switch_keys
from rocelab.spec import tree as trees
from rocelab.spec.config import Config
from rocelab.spec.fields import Problems, validate
from rocelab.spec.lab import LabSpec
from rocelab.spec.sources import apply_settings, find_lab, resolve, shipped
from rocelab.spec.topology import read_topology
from rocelab.spec.tree import Table, Text, Tree, merge, place_of, table_at, text_at
from rocelab.workload.resolve import resolve_workloads


def load_plan(lab: str | os.PathLike[str], settings: Iterable[str] = ()) -> Plan:
    path = find_lab(lab)
    tree = apply_settings(trees.load(path), settings)
    empty = ("workload", "faults", "expect", "compare")
    tree = table_at([item for item in tree.items() if not (item[0] in empty and item[1] == "")], tree.place)

    problems = Problems()
    with problems:
        spec = validate(LabSpec, tree)
    if "topology" in tree:
        with problems:
            topology_tree = resolve("topology", tree["topology"])
            fabric = generate(read_topology(topology_tree), topology_tree)
    with problems:
        configs = _configs(tree)
    problems.check()

    setups: list[Setup] = []
    for name, config, config_tree in configs:
        with problems:
            setups.append(make_setup(name, config, config_tree, fabric))
    with problems:
        workloads = resolve_workloads(spec.workload, tree, fabric, spec.seed)
    with problems:
        faults = resolve_faults(spec.faults, tree, fabric)
    problems.check()
    return Plan(
        name=spec.name or _name_of(path),
        source=str(path.resolve()),
        description=spec.description,
        seed=spec.seed,
        time_limit_ps=spec.time_limit_ps,
        fabric=fabric,
        setup=setups[0],
        compare=tuple(setups[1:]),
        workloads=workloads,
        faults=faults,
        expectations=tuple(
            Expectation(str(key), condition, str(place_of(tree, ("expect", key))))
            for key, condition in spec.expect.items()
        ),
    )


def _name_of(path: Path) -> str:
    stem = path.resolve().parent.name if path.stem == "lab" else path.stem
    return re.sub("[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:48] or "lab"


def _configs(tree: Table) -> list[tuple[str, Config, Table]]:
    """The lab's config, then those it is compared with."""
    written = tree.get("config", text_at("lossless", tree.place))
    defaults = trees.load(shipped("configs")["lossless"])  # so that a partial map keeps its other entries
    base = merge(defaults, resolve("config", written))
    assert isinstance(base, Table)
    configs = [(_config_name(written), validate(Config, base, "config"), base)]
    variants = tree.get("compare")
    for name, variant in variants.items() if isinstance(variants, Table) else ():
        inherits = isinstance(variant, Table) and "extends" not in variant
        changes = resolve("config", variant)
        if inherits and "config_db" in base and "config_db" not in changes and (keys := switch_keys(changes)):
            raise InputError(
                f"{variant.place}: compare.{name}: {', '.join(keys)} would change nothing, since the switches take "
                "their QoS from config_db; give this variant a config_db folder of its own, or extends"
            )
        resolved = merge(base if inherits else defaults, changes)
        assert isinstance(resolved, Table)
        configs.append((str(name), validate(Config, resolved, "compare", name), resolved))
    return configs


def _config_name(written: Tree) -> str:
    if isinstance(written, Table):
        base = _config_name(written["extends"]) if "extends" in written else "lossless"
        return base if set(written) <= {"extends"} else f"{base}, changed"
    return Path(written).stem or "config" if isinstance(written, Text) else "config"
