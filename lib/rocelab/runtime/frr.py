"""Runs FRR's daemons in a switch's namespaces."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from rocelab.errors import InputError, MachineError
from rocelab.runtime import linux, packages
from rocelab.runtime.sandbox import TOOLS, Namespaces

START_TIMEOUT_S = 60


def _hide_state() -> None:
    """FRR keeps crash logs and state in places that are compiled in."""
    linux.unshare(linux.CLONE_NEWNS)
    for folder in ("/var/tmp", "/var/lib"):
        linux.mount_tmpfs(Path(folder))


class Frr:
    def __init__(self, name: str, namespaces: Namespaces, config: str, is_users: bool) -> None:
        self.is_users = is_users
        self.name = name
        self.namespaces = namespaces
        self.log = namespaces.folder / "run/frr/frr.log"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        (namespaces.folder / "etc/frr/frr.conf").write_text(config)
        (namespaces.folder / "etc/frr/vtysh.conf").write_text(
            "service integrated-vtysh-config\nusername root nopassword\n"
        )

    def launch(self, program: str) -> None:
        options = ["--user", "root", "--group", "root", "--vty_port", "0", "--log", "stdout", "--log-level", "warnings"]
        command = [str(packages.find(program, TOOLS)), *(["--boot"] if program == "vtysh" else options)]
        with self.log.open("ab") as log:
            env = {"PATH": os.defpath} | packages.environment(TOOLS)
            self.processes[program] = self.namespaces.spawn(command, env, log, _hide_state)

    def is_ready(self, program: str) -> bool:
        status = self.processes[program].poll()
        if status is not None and (status or program != "vtysh"):
            if program == "vtysh" and self.is_users:
                refused = [line for line in self.last_words().splitlines() if "line " in line] or [self.last_words()]
                raise InputError(*(f"{self.name}'s frr.conf: {line}; correct or remove it" for line in refused))
            raise MachineError(f"FRR's {program} ended with status {status} on {self.name}:\n{self.last_words()}")
        return status == 0 or (self.namespaces.folder / f"run/frr/{program}.vty").exists()

    def last_words(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])


def waiting_peers(node_folder: Path) -> set[str]:
    """The IPv4 neighbours that are neither established nor shut down, asked as vtysh asks."""
    answer = b""
    with socket.socket(socket.AF_UNIX) as sock:
        sock.settimeout(START_TIMEOUT_S)
        sock.connect(str(node_folder / "run/frr/bgpd.vty"))
        sock.sendall(b"show bgp ipv4 unicast summary json\0")
        while answer[-4:-1] != b"\0\0\0" and (more := sock.recv(65_536)):
            answer += more
    peers = json.loads(answer[:-4]).get("peers", {}) if answer.lstrip().startswith(b"{") else {}
    return {address for address, peer in peers.items() if peer["state"] not in ("Established", "Idle (Admin)")}


def start_all(switches: Mapping[str, Frr], idle: Callable[[float], None]) -> None:
    """Each step on every switch at once. `idle` is called while waiting, with the share done."""
    programs = ("zebra", *(["staticd"] if any(frr.is_users for frr in switches.values()) else []), "bgpd", "vtysh")
    for step, program in enumerate(programs):
        for frr in switches.values():
            frr.launch(program)
        deadline = time.monotonic() + START_TIMEOUT_S
        while waiting := [frr for frr in switches.values() if not frr.is_ready(program)]:
            if time.monotonic() > deadline:
                raise MachineError(f"FRR's {program} did not start on {waiting[0].name}:\n{waiting[0].last_words()}")
            idle((step + 1 - len(waiting) / len(switches)) / len(programs))
