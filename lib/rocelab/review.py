"""The public API for judging configs and changes."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocelab.api import Lab, setting_texts
from rocelab.bulk import in_bulk
from rocelab.checking.run import check_plan
from rocelab.errors import InputError
from rocelab.lab.files import writing_to
from rocelab.lab.loading import LoadedLab, load
from rocelab.lab.routing import NoFrr, sim_network
from rocelab.progress import Watcher, unwatched
from rocelab.rehearsing import record
from rocelab.report.page.model import Page
from rocelab.result import Findings
from rocelab.runtime.network import InMemory

MAX_SEEDS = 1000
_Path = str | os.PathLike[str]
_Settings = Mapping[str, object] | Iterable[str]


@dataclass(frozen=True, repr=False)
class Check(Findings):
    """What `check` found. `data` is what `rocelab check --json` prints."""

    def __repr__(self) -> str:
        return f"<Check of {self.data['lab']}: {len(self.findings)} findings>"

    @property
    def findings(self) -> list[dict[str, Any]]:
        """Each has `code`, `severity`, `place`, `setting`, `problem`, `consequence`, `fix` and `ports`."""
        return list(self.data["findings"])

    @property
    def passed(self) -> bool:
        return not self.findings


@dataclass(frozen=True, repr=False)
class Rehearsal(Findings):
    """What `rehearse` found. `data` is the content of rehearsal.json."""

    _patches: record.Patches
    _replay: Callable[[], Page]

    def __repr__(self) -> str:
        return f"<Rehearsal on {self.data['lab']}: {self.verdict}>"

    @property
    def verdict(self) -> str:
        """better, no change, inconclusive, worse or unsafe."""
        return str(self.data["verdict"])

    @property
    def cause(self) -> str:
        return str(self.data["cause"])

    @property
    def passed(self) -> bool:
        """Whether the verdict is better or no change."""
        return bool(self.data["passed"])

    def save(self, out: _Path) -> None:
        """Write rehearsal.json, rehearsal.md, junit.xml, report.html and the patches into a folder, which `push` takes.

        For report.html, the pair of runs that decided the verdict is played once more.
        """
        from rocelab.report.page.html import page_html
        from rocelab.report.rehearsal import junit, markdown

        folder = Path(out)
        with writing_to(folder):
            for direction in record.DIRECTIONS:
                for stale in folder.glob(f"patches/*.{direction}.json"):
                    stale.unlink()
                for name, patches in self._patches.items():
                    text = json.dumps(patches[direction], indent=1) + "\n"
                    record.write_private(record.patch_path(folder, name, direction), text)
            (folder / "rehearsal.md").write_text(markdown(self.data), encoding="utf-8")
            (folder / "junit.xml").write_text(junit(self.data), encoding="utf-8")
            (folder / record.RECORD_FILE).write_text(self.to_json(), encoding="utf-8")
            (folder / "report.html").unlink(missing_ok=True)  # an older verdict must not outlast a Ctrl-C here
            (folder / "report.html").write_text(page_html(self._replay(), self.data), encoding="utf-8")


@in_bulk()
def check(
    lab: Lab | _Path, *fragments: _Path, settings: _Settings = (), frr: bool = False, progress: Watcher = unwatched
) -> Check:
    """Look for mistakes in a lab or in switches' files, with no traffic.

    `fragments` are more files of the same switch: JSON to merge in, or its pg_profile_lookup.ini.
    Routes that cannot be computed are learned by FRR, once. With `frr`, they always come from a live lab.
    """
    plan = _loaded(lab, settings, fragments).plan
    try:
        network = sim_network(plan, [plan.setup], progress, frr)
    except NoFrr:  # the rest can still be checked
        network = InMemory(plan.fabric)
    return Check(check_plan(plan, network))


def rehearse(
    lab: Lab | _Path,
    change: _Path,
    *,
    switches: Iterable[str] = (),
    settings: _Settings = (),
    seeds: int | None = None,
    stress: bool = False,
    rolling: bool = False,
    sim: bool = False,
    progress: Watcher = unwatched,
) -> Rehearsal:
    """Run the same traffic before and after a change, over paired seeds, and give a verdict.

    `change` is an RFC 6902 patch, a partial or whole config_db.json, a folder of switches' files or a config file.
    It applies to `switches`, or to all. `stress` adds the standard suite to the lab's own workload.
    A lab that is up lends its FRR's routes, unless `sim` is set.
    """
    from rocelab.rehearsing.change import read_change
    from rocelab.rehearsing.run import Options, rehearse_change

    if seeds is not None and not 2 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds: {seeds} is out of range; use 2 to {MAX_SEEDS}")
    loaded = _loaded(lab, settings)
    applied = read_change(loaded, Path(change), [switches] if isinstance(switches, str) else switches)
    data, replay = rehearse_change(loaded.plan, applied, Options(seeds, stress, rolling, sim), progress)
    records, patches = {}, {}
    for name, before in loaded.plan.setup.switches.items():
        if name in applied.intended:
            configs = before.config_db, applied.intended[name], applied.after.setup.switches[name].config_db
            records[name], patches[name] = record.switch_record(before.login, *configs)
    return Rehearsal(data | {"change": str(change), "switches": records}, patches, replay)


def _loaded(lab: Lab | _Path, settings: _Settings, fragments: Iterable[_Path] = ()) -> LoadedLab:
    if not isinstance(lab, Lab):
        return load(lab, setting_texts(settings), [Path(path) for path in fragments])
    if setting_texts(settings) or fragments:
        raise InputError("this lab is loaded already; give the settings to load_lab")
    return lab._loaded
