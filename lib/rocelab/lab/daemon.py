"""The lab process: process 1 of the lab's namespaces. It builds the fabric, then does what its client asks.

It ends when the client hangs up, for whatever reason, and the kernel then removes the whole lab.
"""

from __future__ import annotations

import os
import resource
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any

from pyroute2 import NetlinkError

from rocelab.errors import MachineError, RocelabError
from rocelab.lab.experiment import Options, run_experiment
from rocelab.lab.files import rendered_files
from rocelab.lab.plan import Plan
from rocelab.progress import Progress
from rocelab.runtime import frr, sandbox
from rocelab.runtime.links import Links
from rocelab.runtime.live import LiveNetwork

_REPORT_EVERY_S = 0.05
_PACKAGE = str(Path(__file__).parent.parent)


class Daemon:
    def __init__(self, client: Connection) -> None:
        self.client = client
        self.nodes: dict[str, sandbox.Namespaces] = {}
        self.network: LiveNetwork | None = None
        self.reported: tuple[float, str] = (0, "")

    def watch(self, progress: Progress) -> bool:
        """Any word from the client during a request asks for it to stop."""
        if progress.stage != self.reported[1] or time.monotonic() - self.reported[0] > _REPORT_EVERY_S:
            self.reported = (time.monotonic(), progress.stage)
            self.client.send(("progress", progress))
        return not self.client.poll()

    def up(self, plan: Plan, frr_root: Path) -> None:
        fabric = plan.fabric
        sandbox.prepare(frr_root)
        for name in fabric.nodes:
            self.nodes[name] = sandbox.Namespaces(name)
            self.watch(Progress("making namespaces and wires", len(self.nodes) / len(fabric.nodes) / 2))
        links = Links(fabric, {name: node.fds["net"] for name, node in self.nodes.items()})
        links.create_wires()
        for position, node in enumerate(fabric.nodes.values()):
            links.furnish(node)
            self.watch(Progress("making namespaces and wires", 0.5 + position / len(fabric.nodes) / 2))
        network = self.network = LiveNetwork(fabric, links)

        files = rendered_files(plan)
        routers = {}
        for name in plan.setup.switches:
            (self.nodes[name].folder / "etc/sonic/config_db.json").write_text(files[f"{name}/config_db.json"])
            routers[name] = frr.Frr(name, self.nodes[name], files[f"{name}/frr.conf"])

        def idle(stage: str, done: float) -> None:
            network.pump.turn(0.01)
            self.watch(Progress(stage, done))

        frr.start_all(routers, lambda done: idle("starting FRR", done))
        network.converge(first_time=True, idle=lambda done: idle("waiting for BGP", done))

    def run(self, plan: Plan, options: Options) -> dict[str, Any]:
        assert self.network is not None
        if options.capture is None:
            return run_experiment(plan, self.network, options, self.watch)
        folder_fd = recv_handle(self.client)  # its path may be hidden in here
        try:
            capture = replace(options.capture, folder=Path(f"/proc/self/fd/{folder_fd}"))
            return run_experiment(plan, self.network, replace(options, capture=capture), self.watch)
        finally:
            os.close(folder_fd)

    def enter(self, node: str) -> list[str]:
        """The descriptors follow the answer."""
        self.client.send(("descriptors", [*self.nodes[node].fds, "pid", "user"]))
        for fd in self.nodes[node].fds.values():
            send_handle(self.client, fd, 0)
        for kind in ("pid", "user"):
            with Path("/proc/self/ns", kind).open("rb") as namespace:
                send_handle(self.client, namespace.fileno(), 0)
        return []

    def serve(self) -> None:
        while True:
            while self.network is not None and not self.client.poll():
                self.network.pump.turn(0.05)  # BGP's keepalives
            request, *arguments = self.client.recv()
            if request == "stop":  # it came after the end of what it was meant to stop
                continue
            try:
                self.client.send(("done", getattr(self, request)(*arguments)))
            except RocelabError as error:
                self.client.send(("error", error))
            except (NetlinkError, OSError) as error:
                ours = [
                    step for step in traceback.extract_tb(error.__traceback__) if step.filename.startswith(_PACKAGE)
                ]
                message = f"the kernel refused a step of the lab ({ours[-1].name}): {error}; --sim works without it"
                self.client.send(("error", MachineError(message)))

    def close(self) -> None:
        """Closing a packet socket waits for the kernel, so close them side by side."""
        if self.network is not None:
            sockets = [sock for node in self.network.wires.sockets.values() for sock in node.values()]
            with ThreadPoolExecutor(64) as pool:
                for sock in sockets:
                    pool.submit(sock.close)


def main() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    daemon = Daemon(Connection(int(sys.argv[1])))
    try:
        daemon.serve()
    except (EOFError, ConnectionError):
        daemon.close()
    except Exception:
        daemon.client.send(("error", RuntimeError(f"the lab process failed:\n{traceback.format_exc()}")))
    os._exit(0)


if __name__ == "__main__":
    main()
