"""Builds a fabric in namespaces, and gives each node its commands."""

from __future__ import annotations

import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from rocelab.daemon.shell import agent
from rocelab.daemon.shell.dispatch import commands_of
from rocelab.fabric.model import Node
from rocelab.lab.files import rendered_files
from rocelab.lab.plan import Plan
from rocelab.progress import Progress, Watcher
from rocelab.runtime import frr, packages, sandbox
from rocelab.runtime.links import Links
from rocelab.runtime.live import LiveNetwork


@dataclass(frozen=True)
class Site:
    nodes: dict[str, sandbox.Namespaces]
    routers: dict[str, frr.Frr]
    network: LiveNetwork

    def store_configs(self, plan: Plan) -> None:
        files = rendered_files(plan)
        for name in self.routers:
            (self.nodes[name].folder / "etc/sonic/config_db.json").write_text(files[f"{name}/config_db.json"])


def build(plan: Plan, unpacked: Path, watcher: Watcher) -> Site:
    fabric = plan.fabric
    sandbox.prepare(unpacked)
    shutil.copy(agent.__file__, sandbox.ROOT / "agent.py")
    nodes = {}
    for name, node in fabric.nodes.items():
        nodes[name] = sandbox.Namespaces(name)
        _install_commands(node, nodes[name].folder / sandbox.NODE_FOLDER)
        watcher(Progress("making namespaces and wires", len(nodes) / len(fabric.nodes) / 2))
    links = Links(fabric, {name: node.fds["net"] for name, node in nodes.items()})
    links.create_wires()
    for position, node in enumerate(fabric.nodes.values()):
        links.furnish(node)
        watcher(Progress("making namespaces and wires", 0.5 + position / len(fabric.nodes) / 2))
    files = rendered_files(plan)
    routers = {name: frr.Frr(name, nodes[name], files[f"{name}/frr.conf"]) for name in plan.setup.switches}
    site = Site(nodes, routers, LiveNetwork(fabric, links))
    site.store_configs(plan)

    def idle(stage: str, done: float) -> None:
        site.network.pump.turn(0.01)
        watcher(Progress(stage, done))

    frr.start_all(routers, lambda done: idle("starting FRR", done))
    site.network.converge(first_time=True, idle=lambda done: idle("waiting for BGP", done))
    return site


def _install_commands(node: Node, folder: Path) -> None:
    scripts = {
        name: f'exec {shlex.quote(sys.executable)} -IS {sandbox.ROOT}/agent.py {name} "$@"'
        for name in commands_of(node)
    }
    libraries = " ".join(f"{key}={value}" for key, value in packages.environment(sandbox.TOOLS).items())
    for name in ("ping", "traceroute", "ip", *(() if node.role == "host" else ("vtysh",))):
        if (path := packages.find(name, sandbox.TOOLS)) is not None:
            scripts[name] = f'{libraries} exec {path} "$@"'
    scripts["sudo"] = 'exec "$@"'  # habit on a SONiC switch; here the user is root already
    for name in ("bin", "home"):
        (folder / name).mkdir()
    for name, line in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / "bin" / name).chmod(0o755)
