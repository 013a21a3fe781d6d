"""The public API for switches over SSH."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rocelab import units
from rocelab.errors import InputError, MachineError
from rocelab.fabric.model import select
from rocelab.importing.files import node_name
from rocelab.operate import status
from rocelab.rehearsing.record import read_record
from rocelab.remote import pushing
from rocelab.remote.connection import Access, read_ssh_config
from rocelab.remote.pulling import pull_configs
from rocelab.result import Findings
from rocelab.runtime import ssh

if TYPE_CHECKING:
    from rocelab.api import Lab

_Path = str | os.PathLike[str]
MAX_JOBS = 64


@dataclass(frozen=True)
class Push(Findings):
    """How a push ended. `data` is what `rocelab push --json` prints."""

    @property
    def outcome(self) -> str:
        """dry run, applied, refused, rolled back, rollback failed or save failed."""
        return str(self.data["outcome"])

    @property
    def passed(self) -> bool:
        return bool(self.data["passed"])

    @property
    def message(self) -> str:
        return str(self.data["message"])


def pull(
    hosts: Iterable[str],
    out: _Path,
    *,
    lab: Lab | _Path | None = None,
    ssh_config: _Path | None = None,
    user: str | None = None,
    password: str | None = None,
    timeout: str = "60s",
    jobs: int = 8,
) -> list[Path]:
    """Write each switch's running config to out/HOST/config_db.json. Returns all that was written.

    With `lab`, the hosts are switches of that running lab: all of them, if none is named.
    """
    names = list(dict.fromkeys([hosts] if isinstance(hosts, str) else hosts))
    access, switches = _access(lab, ssh_config, user, password, timeout)
    if switches:
        try:
            names = select(names or ["all"], dict.fromkeys(switches))
        except ValueError as error:
            raise InputError(f"switches to pull: {error}") from None
    if not names:
        raise InputError("name the switches to pull, as you would for ssh, or a running lab with --lab")
    return pull_configs(names, Path(out), access, _count("jobs", jobs))


def push(
    rehearsal: _Path,
    *,
    apply: bool = False,
    save: bool = False,
    rollback: bool = False,
    force: bool = False,
    canary: str | None = None,
    batch: int | None = None,
    watch: str = "10s",
    allow_drops: int = 0,
    lab: Lab | _Path | None = None,
    ssh_config: _Path | None = None,
    user: str | None = None,
    password: str | None = None,
    timeout: str = "120s",
    jobs: int = 8,
    say: Callable[[str], None] = lambda line: None,
) -> Push:
    """Send the patches of a saved rehearsal to its switches: a dry run, unless `apply` is set.

    `rollback` undoes an earlier push. `force` sends a change that was not accepted, or undoes one despite drift.
    `say` is called with a line for each step.
    """
    data, steps = read_record(Path(rehearsal), rollback)
    if save and not apply:
        raise InputError("--save goes with --apply; a dry run saves nothing")
    if allow_drops < 0:
        raise InputError("allow_drops: must not be negative")
    if not steps:
        raise InputError(f"{rehearsal}: that change alters no switch's config, so there is nothing to push")
    options = pushing.Options(
        apply=apply,
        save=save,
        canary=None if canary is None else node_name(canary),
        batch=_count("batch", (4 if data.get("rolling") is None else 1) if batch is None else batch),
        jobs=_count("jobs", jobs),
        watch_s=_seconds("watch", watch),
        allowed_drops=allow_drops,
        is_undo=rollback,
        force=force,
    )
    access, switches = _access(lab, ssh_config, user, password, timeout)
    if switches:
        if strangers := [step.name for step in steps if step.name not in switches]:
            raise InputError(f"the running lab has no switch {strangers[0]}; is it the lab that was rehearsed?")
        steps = [replace(step, login=step.name) for step in steps]
    rollout = pushing.Rollout(steps, access, options, say)
    if not (data["passed"] is True or force or rollback):
        return Push(
            rollout.report("refused", f"The rehearsal's verdict is {data['verdict']}; --force pushes it all the same.")
        )
    if data.get("rolling") and not rollback and (options.batch > 1 or options.canary not in (None, steps[0].name)):
        say("Warning: with this canary or batch, the rollout passes through other states than --rolling tried")
    return Push(rollout.run())


def _access(
    lab: Lab | _Path | None, ssh_config: _Path | None, user: str | None, password: str | None, timeout: str
) -> tuple[Access, list[str]]:
    """With the switches of the lab, if there is one."""
    switches = []
    if lab is not None:
        if ssh_config is not None:
            raise InputError("a lab brings its own ssh config; leave out one of the two")
        found = status(lab)[0]
        if found["state"] != "up":
            raise InputError(f"lab {found['name']} is {found['state']}; start it with `rocelab up`")
        if not found["ssh_config"]:
            raise MachineError(f"lab {found['name']} has no SSH: {ssh.obstacle() or 'bring it up again'}")
        ssh_config, switches = found["ssh_config"], found["switches"]
    if not (timeout_s := _seconds("timeout", timeout)):
        raise InputError("timeout: must be above 0")
    return Access(
        read_ssh_config(None if ssh_config is None else Path(ssh_config)), user, timeout_s, password
    ), switches


def _seconds(what: str, text: str) -> float:
    try:
        time_s = units.parse_ps(text) / units.PS_PER_S
    except ValueError as error:
        raise InputError(f"{what}: {error}") from None
    if time_s > 3600:
        raise InputError(f"{what}: {text} is out of range; use up to 60min")
    return time_s


def _count(what: str, number: int) -> int:
    if not 1 <= number <= MAX_JOBS:
        raise InputError(f"{what}: {number} is out of range; use 1 to {MAX_JOBS}")
    return number
