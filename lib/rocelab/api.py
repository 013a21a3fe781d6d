"""The public API. The command line is a thin skin over it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from rocelab import units
from rocelab.errors import InputError
from rocelab.fabric.model import select
from rocelab.lab import lifecycle
from rocelab.lab.client import refuse_sim_only, refuse_unreal_frames
from rocelab.lab.experiment import Options, check_expectations, run_experiment
from rocelab.lab.files import write_rendered, writing_to
from rocelab.lab.loading import LoadedLab, load, load_plan, runnable
from rocelab.lab.plan import Plan
from rocelab.lab.routing import sim_network
from rocelab.progress import Watcher, unwatched
from rocelab.rendering.stock_sonic import KINDS
from rocelab.report.pcap import WHOLE_FRAME_BYTES, Capture
from rocelab.result import Result

_Path = str | os.PathLike[str]


class Lab:
    """A lab that has been read and validated. Make one with `load_lab`."""

    def __init__(self, loaded: LoadedLab) -> None:
        self._loaded = loaded
        self._plan = loaded.plan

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

    def address(self, node: str) -> str:
        """A host's address, or a switch's loopback address."""
        try:
            found = self._plan.fabric.find(node)
        except ValueError as error:
            raise InputError(str(error)) from None
        if found.role != "host" and found.loopback is None:
            raise InputError(f"{found.name} has no address on Loopback0")
        return str(found.address)


def load_lab(lab: _Path, *, settings: Mapping[str, object] | Iterable[str] = (), seed: int | None = None) -> Lab:
    """Read a lab file, a folder with lab.yml, a shipped lab, or switches' files that stand for a lab.

    `settings` change it as `--set` does: `{"config.ecn.kmin": "200KB"}` or `["config.ecn.kmin=200KB"]`.
    """
    loaded = load(lab, setting_texts(settings) + ([] if seed is None else [f"seed={seed}"]))
    runnable(loaded.plan)
    return Lab(loaded)


def setting_texts(settings: Mapping[str, object] | Iterable[str]) -> list[str]:
    if isinstance(settings, Mapping):
        return [f"{path}={value}" for path, value in settings.items()]
    return [settings] if isinstance(settings, str) else list(settings)


def plan_of(lab: Lab | _Path) -> Plan:
    return lab._plan if isinstance(lab, Lab) else load_plan(lab)


def render(lab: Lab | _Path, out: _Path, *, kind: str = "rocelab") -> list[Path]:
    """Write the containerlab file and each switch's config_db.json, chip.json and frr.conf.

    `kind` may be sonic-vs or sonic-vm, for those containerlab kinds, which enforce no QoS.
    A file that was edited since it was rendered is first kept as NAME.bak. Returns all that was written.
    """
    return write_rendered(plan_of(lab), Path(out), _choice("kind", kind, "rocelab", *KINDS))


def run(
    lab: Lab | _Path,
    *,
    sim: bool = False,
    baseline: bool = True,
    pcap: _Path | None = None,
    pcap_nodes: Iterable[str] = (),
    snaplen: int = WHOLE_FRAME_BYTES,
    pace: str | None = None,
    progress: Watcher = unwatched,
) -> Result:
    """Run the lab's workload: on the lab if it is up, else on one made for the run, or with `sim` in memory.

    `pace` is the most virtual time that may pass in a second, such as "100us".

    `pcap` is a folder for one capture per link, or only per link of `pcap_nodes`. `progress` is called
    as the run goes; if it returns False, the run stops and the result says `interrupted`.
    """
    plan = plan_of(lab)
    if not plan.workloads:
        raise InputError(f"{plan.name}: has no workload to run; add one, such as workload: [{_EXAMPLE}]")
    if sim and pace is not None:
        raise InputError("pace: there is nothing to watch in sim; leave out one of the two")
    capture = None if pcap is None else _capture(plan, Path(pcap), pcap_nodes, snaplen)
    options = Options(baseline, capture, _pace_ps_per_s(pace), records=True)
    check_expectations(plan, options)
    if sim:
        data = run_experiment(plan, sim_network(plan, (plan.setup, *plan.compare), progress), options, progress)
    else:
        refuse_sim_only(plan)
        with lifecycle.live_lab(plan, progress) as live:
            data = live.run(plan, options, progress)
    page = data.pop("page")
    return Result(data, page)


def up(lab: Lab | _Path, *, runtime: str = "namespaces", pace: str | None = None, progress: Watcher = unwatched) -> str:
    """Bring the lab up and leave it up. Returns what it took: started, rebuilt, reconfigured or unchanged.

    `runtime` may be containerlab, which deploys the lab, or attaches to it if it is deployed already.
    Between runs the virtual clock follows the wall clock, or with `pace` moves that much in a second.
    """
    return lifecycle.up(
        plan_of(lab), _choice("runtime", runtime, "namespaces", "containerlab"), progress, _pace_ps_per_s(pace)
    )


def _choice(what: str, text: str, *choices: str) -> str:
    if text.lower() not in choices:
        raise InputError(f"{what}: {text!r} is unknown; choose from {', '.join(choices)}")
    return text.lower()


def _pace_ps_per_s(pace: str | None) -> int | None:
    if pace is None:
        return None
    try:
        pace_ps = units.parse_ps(pace.lower().removesuffix("/s"))
    except ValueError as error:
        raise InputError(f"pace is virtual time per second: {error}") from None
    if not 1000 <= pace_ps <= units.PS_PER_S:
        raise InputError(f"pace: {pace} is out of range; use 1ns to 1s")
    return pace_ps


_EXAMPLE = "{kind: flow, from: host1, to: host2, size: 10MB}"


def _capture(plan: Plan, folder: Path, nodes: Iterable[str], snap_bytes: int) -> Capture:
    refuse_unreal_frames(plan, "be captured; leave out --pcap")
    try:
        chosen = select([part for text in nodes for part in text.split(",")], plan.fabric.names())
    except ValueError as error:
        raise InputError(f"nodes to capture: {error}") from None
    if not 14 <= snap_bytes <= WHOLE_FRAME_BYTES:
        raise InputError(f"snaplen: {snap_bytes} is out of range; use 14 to {WHOLE_FRAME_BYTES}")
    with writing_to(folder):
        return Capture(folder, frozenset(chosen), snap_bytes)
