"""The public API for searching settings: a grid of them, or the best that can be found."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rocelab.api import setting_texts
from rocelab.errors import InputError, suggest
from rocelab.extras import require
from rocelab.lab.files import writing_to
from rocelab.progress import Progress, Watcher, unwatched
from rocelab.result import Findings
from rocelab.tuning.knobs import GROUPS, config_text, split

if TYPE_CHECKING:
    from rocelab.sweeping.trial import Pool

MAX_SEEDS = 1000
MAX_JOBS = 1024
MAX_TUNING_TRIALS = 2000
_Path = str | os.PathLike[str]
_Settings = Mapping[str, object] | Iterable[str]
_SWEEP_FILES = ("sweep.json", "trials.csv", "points.csv", "sweep.html")


@dataclass(frozen=True, repr=False)
class Sweep(Findings):
    """What `sweep` found. `data` is the content of sweep.json; index it with a dotted path."""

    folder: Path

    def __repr__(self) -> str:
        counts = self.data["counts"]
        return f"<Sweep of {self.data['lab']}: {counts['finished']} of {counts['trials']} trials finished>"

    @property
    def points(self) -> list[dict[str, Any]]:
        """Each has `settings`, `status`, `finished`, `missed`, `measures` and `trials`."""
        return list(self.data["points"])

    @property
    def interrupted(self) -> bool:
        return bool(self.data["interrupted"])

    @property
    def passed(self) -> bool:
        """Whether every trial ran, however it ended."""
        return not self.interrupted and not self.data["counts"]["failed"]


@dataclass(frozen=True, repr=False)
class Tuning(Findings):
    """What `tune` found. `data` is the content of tuning.json; index it with a dotted path."""

    def __repr__(self) -> str:
        return f"<Tuning of {self.data['lab']}: {self.outcome}>"

    @property
    def outcome(self) -> str:
        """tuned, infeasible, no gain, refused or not confirmed."""
        return str(self.data["outcome"])

    @property
    def cause(self) -> str:
        return str(self.data["cause"])

    @property
    def passed(self) -> bool:
        return bool(self.data["passed"])

    @property
    def settings(self) -> dict[str, str]:
        """The confirmed winner, by path in a config. It is empty unless `passed`."""
        return dict(self.data["winner"]) if self.passed else {}

    def save(self, out: _Path) -> list[Path]:
        """Write tuning.json and a winner's change.yml, with its parts switches.yml and nics.yml. Returns the paths."""
        folder = Path(out)
        changes = zip(("change.yml", "switches.yml", "nics.yml"), (self.settings, *split(self.settings)), strict=True)
        texts = {name: config_text(settings) if settings else None for name, settings in changes}
        written = []
        with writing_to(folder):
            for name, text in (texts | {"tuning.json": self.to_json()}).items():
                (folder / name).unlink(missing_ok=True)  # an earlier winner must not pass for this one
                written += [] if text is None else [_write(folder / name, text)]
        return written


def sweep(
    lab: _Path,
    vary: Mapping[str, Iterable[object]],
    *,
    settings: _Settings = (),
    seeds: int = 1,
    baseline: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: _Path | None = None,
    progress: Watcher = unwatched,
) -> Sweep:
    """Run the lab in sim on every combination of `vary`, which is paths and their values, on the same seeds.

    It writes to `out`, or results/<lab>/sweep, and runs only the trials that are not there yet. `jobs` is the number
    of processes, else one for each core; `scheduler` is a Dask scheduler's address. `baseline` adds slowdowns.
    If `progress` returns False, the sweep stops, and says `interrupted`.
    """
    from rocelab.sweeping.grid import checked_axes, read_grid
    from rocelab.sweeping.journal import Journal
    from rocelab.sweeping.recipe import Reader
    from rocelab.sweeping.run import run_sweep
    from rocelab.sweeping.tables import points_csv, trials_csv

    _check_range("seeds", seeds, 1, MAX_SEEDS)
    common = setting_texts(settings)
    axes = checked_axes(vary, common, seeds)
    _check_pool(jobs, scheduler)
    grid = read_grid(Reader(lab, baseline, progress), axes, common, seeds)
    folder = Path("results", grid.lab, "sweep") if out is None else Path(out)
    with closing(Journal(folder)) as journal:
        with writing_to(folder):
            for name in _SWEEP_FILES:  # if this sweep is killed, an earlier one's must not pass for it
                (folder / name).unlink(missing_ok=True)
        found = Sweep(run_sweep(grid, journal, lambda: _pool(jobs, scheduler, progress), progress), folder)

        from rocelab.report.sweep_plot import plot_html

        texts = found.to_json(), trials_csv(found.data), points_csv(found.data), plot_html(found.data)
        with writing_to(folder):
            for name, text in zip(_SWEEP_FILES, texts, strict=True):
                _write(folder / name, text)
    return found


def tune(
    lab: _Path,
    *,
    settings: _Settings = (),
    only: Iterable[str] = GROUPS,
    trials: int = 40,
    seeds: int = 3,
    confirm: int = 8,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Watcher = unwatched,
) -> Tuning:
    """Search for the least job time under the lab's `expect`, among settings that a rehearsal accepts.

    It tries `trials` settings of the groups in `only` (ecn, buffer, dcqcn), each on `seeds` seeds, and confirms the
    winner on `confirm` fresh ones. The lab's seed also seeds the search. `jobs` and `scheduler` are as for `sweep`.
    """
    groups = [part.strip().lower() for text in ([only] if isinstance(only, str) else only) for part in text.split(",")]
    if unknown := [group for group in groups or [""] if group not in GROUPS]:
        raise InputError(f"only: {unknown[0]!r} is unknown; {suggest(unknown[0], GROUPS)}")
    _check_range("trials", trials, 1, MAX_TUNING_TRIALS)
    _check_range("seeds", seeds, 2, MAX_SEEDS)
    _check_range("confirm", confirm, 2, MAX_SEEDS)
    _check_pool(jobs, scheduler)
    require("optuna", "tune", "tune")

    from rocelab.sweeping.recipe import Reader
    from rocelab.tuning.bench import Bench
    from rocelab.tuning.run import run_tuning

    reader = Reader(lab, False, progress)
    loaded, recipe = reader.read(setting_texts(settings))
    with closing(_pool(jobs, scheduler, progress)) as pool:
        bench = Bench(loaded, recipe, pool, range(loaded.plan.seed, loaded.plan.seed + seeds), progress)
        data = run_tuning(bench, list(dict.fromkeys(groups)), trials, confirm)
    return Tuning(data | {"notes": [*reader.notes, *data["notes"]]})


def _check_range(what: str, number: int, low: int, high: int) -> None:
    if not low <= number <= high:
        raise InputError(f"{what}: {number} is out of range; use {low} to {high:,}")


def _check_pool(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None:
        _check_range("jobs", jobs, 1, MAX_JOBS)
    if scheduler is not None:
        require("distributed", "dask", "--scheduler")


def _pool(jobs: int | None, scheduler: str | None, progress: Watcher) -> Pool:
    if scheduler is None:
        from rocelab.sweeping.local import LocalPool, cores

        return LocalPool(jobs or cores())
    from rocelab.sweeping.cluster import ClusterPool

    return ClusterPool(scheduler, jobs, lambda stage: progress(Progress(stage, 0)))


def _write(path: Path, text: str) -> Path:
    """Whole or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(text.encode())
    return partial.replace(path)
