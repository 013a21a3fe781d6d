"""The public API. The command line is a thin skin over it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from rocelab.errors import InputError
from rocelab.fabric.model import select
from rocelab.lab.client import LiveLab
from rocelab.lab.experiment import Options, check_expectations, run_experiment
from rocelab.lab.files import write_rendered, writing_to
from rocelab.lab.loading import load_plan
from rocelab.lab.plan import Plan
from rocelab.progress import Watcher, unwatched
from rocelab.report.pcap import WHOLE_FRAME_BYTES, Capture
from rocelab.result import Result
from rocelab.runtime.network import InMemory

_Path = str | os.PathLike[str]


class Lab:
    """A lab that has been read and validated. Make one with `load_lab`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def __repr__(self) -> str:
        return f"<Lab {self.name}: {len(self.switches)} switches, {len(self.hosts)} hosts>"

    @property
    def name(self) -> str:
        return self._plan.name

    @property
    def switches(self) -> list[str]:
        return [node.name for node in self._plan.fabric.switches]

    @property
    def hosts(self) -> list[str]:
        return [node.name for node in self._plan.fabric.hosts]


def load_lab(lab: _Path, *, settings: Mapping[str, object] | Iterable[str] = (), seed: int | None = None) -> Lab:
    """Read a lab file, a folder with lab.yml, or a shipped lab.

    `settings` change it as `--set` does: `{"config.ecn.kmin": "200KB"}` or `["config.ecn.kmin=200KB"]`.
    """
    if isinstance(settings, Mapping):
        settings = [f"{path}={value}" for path, value in settings.items()]
    texts = [settings] if isinstance(settings, str) else list(settings)
    return Lab(load_plan(lab, texts + ([] if seed is None else [f"seed={seed}"])))


def _plan_of(lab: Lab | _Path) -> Plan:
    return lab._plan if isinstance(lab, Lab) else load_plan(lab)


def render(lab: Lab | _Path, out: _Path) -> list[Path]:
    """Write the containerlab file and each switch's config_db.json, chip.json and frr.conf.

    A file that was edited since it was rendered is first kept as NAME.bak. Returns all that was written.
    """
    return write_rendered(_plan_of(lab), Path(out))


def run(
    lab: Lab | _Path,
    *,
    sim: bool = False,
    baseline: bool = True,
    pcap: _Path | None = None,
    pcap_nodes: Iterable[str] = (),
    snaplen: int = WHOLE_FRAME_BYTES,
    progress: Watcher = unwatched,
) -> Result:
    """Run the lab's workload: live, or with `sim` in memory.

    `pcap` is a folder for one capture per link, or only per link of `pcap_nodes`. `progress` is called
    as the run goes; if it returns False, the run stops and the result says `interrupted`.
    """
    plan = _plan_of(lab)
    if not plan.workloads:
        raise InputError(f"{plan.name}: has no workload to run; add one, such as workload: [{_EXAMPLE}]")
    options = Options(baseline, None if pcap is None else _capture(plan, Path(pcap), pcap_nodes, snaplen))
    check_expectations(plan, options)
    if sim:
        return Result(run_experiment(plan, InMemory(plan.fabric), options, progress))
    with LiveLab(plan, progress) as live:
        return Result(live.run(plan, options, progress))


_EXAMPLE = "{kind: flow, from: host1, to: host2, size: 10MB}"


def _capture(plan: Plan, folder: Path, nodes: Iterable[str], snap_bytes: int) -> Capture:
    try:
        chosen = select([part for text in nodes for part in text.split(",")], dict.fromkeys(plan.fabric.nodes))
    except ValueError as error:
        raise InputError(f"nodes to capture: {error}") from None
    if not 14 <= snap_bytes <= WHOLE_FRAME_BYTES:
        raise InputError(f"snaplen: {snap_bytes} is out of range; use 14 to {WHOLE_FRAME_BYTES}")
    with writing_to(folder):
        return Capture(folder, frozenset(chosen), snap_bytes)
