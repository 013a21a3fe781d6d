"""The lab's private view of the file system, and each node's namespaces within it.

All of it lives in the lab process's own mount namespace, and goes when that process does.
"""

from __future__ import annotations

import os
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from rocelab.runtime import linux

ROOT = Path("/run/rocelab")
FRR_ROOT = ROOT / "frr"
_PER_NODE = ("etc/frr", "etc/sonic", "run/frr")
_KINDS = ("net", "uts", "mnt")


def prepare(frr_root: Path) -> None:
    """A private /run, and an /etc that has the host's files but FRR's groups and folders too."""
    frr_fd = os.open(frr_root, os.O_PATH)
    linux.mount_tmpfs(Path("/run"))
    host_etc, etc = ROOT / "host-etc", ROOT / "etc"
    for folder in (host_etc, etc / "frr", etc / "sonic", FRR_ROOT, Path("/run/frr")):
        folder.mkdir(parents=True)
    linux.bind(Path(f"/proc/self/fd/{frr_fd}"), FRR_ROOT)
    os.close(frr_fd)
    linux.bind(Path("/etc"), host_etc)
    # Group 0 may be the only one that the user namespace maps.
    (etc / "group").write_text("root:x:0:\nfrrvty:x:0:root\nfrr:x:0:root\n")
    for entry in host_etc.iterdir():
        if not (etc / entry.name).exists():
            (etc / entry.name).symlink_to(entry.readlink() if entry.is_symlink() else entry)
    linux.bind(etc, Path("/etc"))


class Namespaces:
    """One node's network, host name and mounts, held open by descriptors alone."""

    def __init__(self, name: str) -> None:
        self.folder = ROOT / "nodes" / name
        for path in _PER_NODE:
            (self.folder / path).mkdir(parents=True)

        def furnish() -> None:
            linux.unshare(linux.CLONE_NEWNET | linux.CLONE_NEWUTS | linux.CLONE_NEWNS)
            socket.sethostname(name)
            for path in _PER_NODE:
                linux.bind(self.folder / path, Path("/", path))

        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, preexec_fn=furnish) as holder:
            self.fds = {kind: os.open(f"/proc/{holder.pid}/ns/{kind}", os.O_RDONLY) for kind in _KINDS}

    def spawn(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        log: IO[bytes],
        then: Callable[[], None] | None = None,
    ) -> subprocess.Popen[bytes]:
        """`then` runs in the new process, once it is inside."""

        def enter() -> None:
            for fd in self.fds.values():
                linux.setns(fd)
            if then is not None:
                then()

        return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=enter)
