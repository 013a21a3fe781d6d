"""Starts a lab process and talks to it."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import TYPE_CHECKING, Any

from rocelab.errors import MachineError
from rocelab.progress import Watcher, unwatched
from rocelab.runtime import frr_packages, requirements

if TYPE_CHECKING:
    from rocelab.lab.experiment import Options
    from rocelab.lab.plan import Plan

_EXIT_TIMEOUT_S = 10


class LiveLab:
    """A live fabric that lasts as long as the `with` block, or this process if that ends first."""

    def __init__(self, plan: Plan, watcher: Watcher = unwatched) -> None:
        self.plan = plan
        self.watcher = watcher

    def __enter__(self) -> LiveLab:
        fabric = self.plan.fabric
        if len(fabric.switches) > requirements.MAX_SWITCHES or len(fabric.ports) > 2 * requirements.MAX_LINKS:
            raise MachineError(
                f"a live lab has at most {requirements.MAX_SWITCHES} switches and {requirements.MAX_LINKS} links; "
                "run this one with --sim, which gives the same result"
            )
        if obstacle := requirements.obstacle():
            raise MachineError(f"live mode cannot run here: {obstacle}. --sim gives the same result without it")
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-C reaches only the client, which then stops it in order.
            self.process = subprocess.Popen(
                [
                    *requirements.unshare_command(),
                    sys.executable,
                    "-m",
                    "rocelab.lab.daemon",
                    str(theirs.fileno()),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                start_new_session=True,
            )
        self.connection = Connection(ours.detach())
        try:
            self.connection.send(("up", self.plan, frr_packages.find_root()))
            self.answer(self.watcher, abandon=True)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_EXIT_TIMEOUT_S)
        self.process.kill()
        self.process.wait()

    def answer(self, watcher: Watcher = unwatched, abandon: bool = False) -> Any:
        """If the watcher says stop, ask for what there is so far, or with `abandon` raise KeyboardInterrupt."""
        stopping = False
        while True:
            try:
                kind, value = self.connection.recv()
            except (EOFError, ConnectionError):
                raise MachineError("the lab process was ended from outside; the kernel has removed the lab") from None
            if kind == "error":
                raise value
            if kind != "progress":
                return value
            if not watcher(value) and not stopping:
                if abandon:
                    raise KeyboardInterrupt
                stopping = True
                self.connection.send(("stop",))

    def run(self, plan: Plan, options: Options, watcher: Watcher = unwatched) -> dict[str, Any]:
        self.connection.send(("run", plan, options))
        if options.capture is not None:
            folder_fd = os.open(options.capture.folder, os.O_RDONLY)
            send_handle(self.connection, folder_fd, 0)
            os.close(folder_fd)
        return dict(self.answer(watcher))

    def execute(self, node: str, command: Sequence[str], **options: Any) -> subprocess.CompletedProcess[Any]:
        """Run a command in a node. `options` are those of subprocess.run."""
        self.connection.send(("enter", node))
        fds = {kind: recv_handle(self.connection) for kind in self.answer()}
        try:
            self.answer()
            flags = [
                f"--{'mount' if kind == 'mnt' else kind}=/proc/self/fd/{fd}"
                for kind, fd in fds.items()
                if kind != "user" or os.geteuid()
            ]
            nsenter = ["nsenter", "--preserve-credentials", *flags, "--"]
            return subprocess.run([*nsenter, *command], pass_fds=list(fds.values()), check=False, **options)
        finally:
            for fd in fds.values():
                os.close(fd)
