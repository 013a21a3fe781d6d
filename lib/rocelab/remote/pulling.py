"""Fetches switches' running configs into a folder that serves as a lab."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from rocelab.errors import InputError, MachineError, RocelabError
from rocelab.lab.files import back_up, check_writable, writing_to
from rocelab.nos.sonic.lldp import LLDP_FILE
from rocelab.nos.sonic.multi_asic import tables_of, with_hosts_model
from rocelab.rehearsing.record import write_private
from rocelab.remote.connection import Access
from rocelab.remote.switch import Switch, on_each
from rocelab.sonic.buffer_manager import LOOKUP_FILE


def pull_configs(hosts: Sequence[str], folder: Path, access: Access, jobs: int) -> list[Path]:
    for host in hosts:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}", host):
            raise InputError(f"{host[:60]!r} is no host name; give the user with --user, and a port in the ssh config")
    check_writable(folder)

    def fetch(host: str) -> dict[str, str | None]:
        switch = Switch(host, host, access)
        with closing(switch.connection):
            return _files_of(switch)

    written, failures = [], []
    for host, files in zip(hosts, on_each(hosts, jobs, fetch), strict=True):
        if isinstance(files, RocelabError):
            failures.append(files)
            continue
        with writing_to(folder):
            for name, text in files.items():
                path = folder / host / name
                # A lookup table may have been put there by hand, but an old frr.conf or LLDP table would mislead.
                if path.exists() and (text or path.name != LOOKUP_FILE) and path.read_bytes() != (text or "").encode():
                    written.append(back_up(path))
                if text is not None:
                    write_private(path, text)
                    written.append(path)
    if failures:
        others = [f"the other {len(hosts) - len(failures)} are in {folder}"] if len(failures) < len(hosts) else []
        raise (InputError if isinstance(failures[0], InputError) else MachineError)(*map(str, failures), *others)
    return written


def _files_of(switch: Switch) -> dict[str, str | None]:
    """By name, as on the switch. None stands for a file that this switch does not have."""
    configs = switch.running_configs()
    files: dict[str, str | None] = {}
    for asic, config in configs.items():
        number, folder = ("", "") if asic is None else (str(asic), f"asic{asic}/")
        files[f"config_db{number}.json"] = json.dumps(tables_of(config), indent=4) + "\n"
        if asic is not None or len(configs) == 1:
            files[folder + LOOKUP_FILE] = switch.lookup_table(with_hosts_model(config, configs[None]), asic)
            files[f"frr{number}.conf"] = switch.own_routing(config, asic)
    if len(configs) > 1:
        logging.getLogger(__name__).warning(
            "%s has %d ASICs. Each is pulled, and is a switch of its own in a lab. "
            "LLDP does not show the links between them, and `push` cannot change such a switch.",
            switch.name,
            len(configs) - 1,
        )
    return files | {LLDP_FILE: switch.lldp_table()}
