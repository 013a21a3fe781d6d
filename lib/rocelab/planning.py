"""The public API for planning a cluster: its figures, alternatives side by side, and your own job on it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rocelab import units
from rocelab.api import Lab, plan_of, setting_texts
from rocelab.errors import InputError, suggest
from rocelab.lab.loading import load_fabric, load_plan, nccl_settings
from rocelab.lab.plan import Plan
from rocelab.progress import Watcher, unwatched
from rocelab.result import Findings
from rocelab.spec.trace import COLLECTIVES

MAX_VARIANTS = 64
MAX_SEEDS = 1000
_Path = str | os.PathLike[str]
_Settings = Mapping[str, object] | Iterable[str]


@dataclass(frozen=True, repr=False)
class Figures(Findings):
    """What `describe` or `compare` found. `data` is what its `--json` prints; index it with a dotted path."""


@dataclass(frozen=True)
class ImportedTrace:
    text: str
    """A lab file."""
    summary: str
    counts: dict[str, int]
    """By operation: one rank's calls, or the sizes of a sweep."""
    notes: list[str]
    """What was assumed, scaled down or left out."""


def describe(lab: Lab | _Path, *, settings: _Settings = (), progress: Watcher = unwatched) -> Figures:
    """Counts, oversubscription, bisection bandwidth and diameter, of a lab or of a topology's file or name.

    `connected` is whether every host has a route to every other host of its tenant.
    """
    from rocelab.lab.description import description

    if not isinstance(lab, Lab):
        return Figures(description(*load_fabric(lab, setting_texts(settings)), progress))
    if setting_texts(settings):
        raise InputError("this lab is loaded already; give the settings to load_lab")
    plan = plan_of(lab)
    return Figures(description(plan.name, plan.fabric, lab._loaded.imported, plan.setup.down_links, progress))


def compare(
    lab: _Path,
    variants: Mapping[str, _Settings],
    *,
    settings: _Settings = (),
    seeds: int = 1,
    progress: Watcher = unwatched,
) -> Figures:
    """Run the lab's workload in sim under each variant, which is a name and its settings, on the same seeds."""
    from rocelab.lab.comparison import compare_plans

    if not 1 <= len(variants) <= MAX_VARIANTS or not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"compare takes 1 to {MAX_VARIANTS} variants and 1 to {MAX_SEEDS:,} seeds")
    common, own = setting_texts(settings), {name: setting_texts(each) for name, each in variants.items()}

    whole = {text.partition("=")[0].strip().lower() for texts in own.values() for text in texts} & {
        "topology",
        "config",
    }
    if clash := [text for text in common if text.partition("=")[0].strip().lower() in whole]:
        raise InputError(f"--set {clash[0]}: replaces what is being compared; leave it out")
    kept = nccl_settings(lab) if "config" in whole else []

    def plan_for(name: str, seed: int | None) -> Plan:
        # A variant may replace a whole section, which the other settings then change.
        sections = [text for text in own[name] if "." not in text.partition("=")[0]]
        texts = [*sections, *kept, *common, *(text for text in own[name] if text not in sections), "compare={}"]
        try:
            return load_plan(lab, texts + ([] if seed is None else [f"seed={seed}"]))
        except InputError as error:
            raise InputError(*(f"{name}: {problem}" for problem in error.args)) from None

    return Figures(compare_plans(plan_for, list(own), seeds, progress))


def import_trace(
    *files: _Path,
    topology: _Path | None = None,
    format: str | None = None,
    kind: str | None = None,
    ranks: int | None = None,
    first: int | None = None,
    budget: str = "20GB",
) -> ImportedTrace:
    """Turn nccl-tests output, an NCCL debug log, PyTorch profiler traces or Chakra traces into a lab.

    Without `topology`, it gets a non-blocking fabric that fits. What would move more than `budget` is scaled down.
    `kind` and `ranks` are for a trace that does not say; `first` keeps so many of each rank's calls.
    """
    from rocelab.traces.files import FORMATS, read_recording
    from rocelab.traces.lab import Options, make_lab
    from rocelab.traces.model import MAX_RANKS, op_named

    if not files:
        raise InputError("name a trace to import")
    if format is not None and format.lower() not in FORMATS:
        raise InputError(f"format: {format!r} is unknown; {suggest(format, FORMATS)}")
    if kind is not None and op_named(kind) not in COLLECTIVES:
        raise InputError(f"kind: {kind!r} is unknown; {suggest(kind, COLLECTIVES)}")
    if not 2 <= (2 if ranks is None else ranks) <= MAX_RANKS or (first is not None and first < 1):
        raise InputError(f"ranks is from 2 to {MAX_RANKS:,}, and first from 1")
    try:
        budget_bytes = max(units.parse_bytes(budget), 1)
    except ValueError as error:
        raise InputError(f"budget: {error}") from None
    form, recording = read_recording(
        [Path(each) for each in files], format and format.lower(), kind and op_named(kind), ranks
    )
    if ranks not in (None, recording.ranks):
        raise InputError(
            f"{files[0]}: says that it has {recording.ranks:,} ranks; leave out ranks, or give a smaller topology"
        )
    options = Options(None if topology is None else os.fspath(topology), budget_bytes, first)
    return ImportedTrace(**vars(make_lab(recording, form, os.fspath(files[0]), options)))
