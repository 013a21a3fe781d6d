"""Finds FRR, or unpacks the distribution's packages beside rocelab: no root, no service, no system change."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from rocelab.errors import MachineError

UNPACKED = Path(sys.prefix) / "frr"
_DAEMON_FOLDERS = ("usr/lib/frr", "usr/libexec/frr")


def find_root() -> Path | None:
    """The folder under which FRR's usr/ lies."""
    return next((root for root in (UNPACKED, Path("/")) if daemon_folder(root)), None)


def daemon_folder(root: Path) -> Path | None:
    return next((root / folder for folder in _DAEMON_FOLDERS if (root / folder / "bgpd").exists()), None)


def environment(root: Path) -> dict[str, str]:
    folders = [path for pattern in ("usr/lib/*-linux-*", "lib/*-linux-*") for path in sorted(root.glob(pattern))]
    libraries = os.pathsep.join(str(path) for folder in folders for path in (folder, folder / "frr"))
    return {"LD_LIBRARY_PATH": libraries} if libraries else {}


def unpack(say: Callable[[str], None]) -> None:
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise MachineError("FRR is not installed, and there is no apt to fetch it with; install your system's frr")
    if not os.access(UNPACKED.parent, os.W_OK):
        raise MachineError(f"cannot write to {UNPACKED.parent}; install rocelab in a virtual environment")
    say(f"Fetching FRR from your distribution into {UNPACKED} (nothing is installed system-wide, no service starts)")
    with tempfile.TemporaryDirectory(dir=UNPACKED.parent, prefix="frr-") as scratch:
        folder = Path(scratch)
        for name in ("lists/partial", "archives/partial"):
            (folder / name).mkdir(parents=True)
        options = [f"Dir::State::lists={folder}/lists", f"Dir::Cache={folder}", "Debug::NoLocking=1"]
        # Its own lists, so that it needs no root; and without the hooks that tidy the system's cache.
        (folder / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")
        apt = ["apt-get", "-qq", "-c", f"{folder}/apt.conf", *(f"-o{option}" for option in options)]
        _run([*apt, "update"])
        _run([*apt, "install", "--yes", "--download-only", "--no-install-recommends", "frr"])
        packages = sorted((folder / "archives").glob("*.deb"))
        for package in packages:
            _run(["dpkg-deb", "--extract", str(package), str(folder / "root")])
        shutil.rmtree(UNPACKED, ignore_errors=True)
        (folder / "root").rename(UNPACKED)
    say("Unpacked " + ", ".join(package.name.split("_")[0] for package in packages))


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise MachineError(f"could not fetch FRR: {command[0]} said: {done.stderr.strip()}")
