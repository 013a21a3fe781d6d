"""Takes the nodes and cables from a containerlab file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from rocelab.errors import InputError, suggest
from rocelab.importing.files import node_name
from rocelab.importing.wiring import End, Wiring, find_port
from rocelab.sonic.documents import entries, metadata, natural
from rocelab.sonic.read_routing import Routing
from rocelab.spec import tree as trees
from rocelab.spec.tree import Items, Table, Text, Tree

_SWITCH_WORDS = re.compile("sonic|frr|cumulus|cvx|eos|srl|nxos|junos|leaf|spine|switch|router|(^|[^a-z])tor")
_HOST_WORDS = re.compile("host|server|gpu|client")
_FILES = ("config_db.json", "frr.conf")
_OUTSIDE = ("host", "mgmt-net", "macvlan")


def _at(tree: Tree | None, *path: str) -> Tree | None:
    for step in path:
        tree = tree.get(step) if isinstance(tree, Table) else None
    return tree


class ClabFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.topology = _at(trees.load(path), "topology")
        nodes, links = _at(self.topology, "nodes"), _at(self.topology, "links")
        if not isinstance(nodes, Table) or not isinstance(links, Items):
            raise InputError(f"{path}: expected a containerlab file, with topology.nodes and topology.links")
        self.nodes = {node_name(name): node for name, node in nodes.items()}
        self.links = links
        self.ignored: list[tuple[str, str]] = []  # (node, what)

    def inherited(self, name: str, key: str) -> list[Tree]:
        """From the node, its group, its kind and the defaults, in that order."""
        node = self.nodes[name]
        levels = [node, _at(self.topology, "groups", str(_at(node, "group")).lower())]
        levels += [] if key == "kind" else [_at(self.topology, "kinds", self.setting(name, "kind"))]
        return [value for level in (*levels, _at(self.topology, "defaults")) if (value := _at(level, key))]

    def setting(self, name: str, key: str) -> str:
        return next((value.lower() for value in self.inherited(name, key) if isinstance(value, Text)), "")

    def is_switch(self, name: str) -> bool:
        if _HOST_WORDS.search(self.setting(name, "group")) or _HOST_WORDS.match(name):
            return False
        return any(
            _SWITCH_WORDS.search(word) for word in (name, *(self.setting(name, k) for k in ("kind", "image", "group")))
        )

    def config_files(self) -> dict[str, list[Path]]:
        """By node, the config_db.json and frr.conf that it starts with or binds."""
        written = {node_name(name): name for link in self.links for name, _ in self.endpoints(link)}  # keeps the case
        found = {}
        for name in self.nodes:
            binds = [bind for each in self.inherited(name, "binds") if isinstance(each, Items) for bind in each]
            pairs = [(str(text), "") for text in self.inherited(name, "startup-config")[:1]]
            pairs += [
                (source, rest.partition(":")[0]) for source, _, rest in (str(bind).partition(":") for bind in binds)
            ]
            paths = []
            for source, target in pairs:
                path = self.path.parent / source.replace("__clabNodeName__", written.get(name, name))
                if target.endswith(_FILES) or (not target and source.endswith(".json")):
                    paths.append(path)
                elif target.startswith("/etc/") and os.path.isdir(path):  # noqa: PTH112
                    paths += [path / file for file in _FILES if (path / file).exists()]
                elif not target:
                    self.ignored.append((name, "a startup-config that is no config_db.json"))
            if any(path.suffix == ".json" for path in paths):
                found[name] = paths
            elif paths:
                self.ignored.append((name, "an frr.conf without a config_db.json"))
        return found

    def wiring(self, routings: Mapping[str, Routing]) -> Wiring:
        if strangers := [name for name in routings if name not in self.nodes]:
            raise InputError(
                f"{self.path}: has no node for the files of {strangers[0]}; {suggest(strangers[0], self.nodes)}"
            )
        wiring = Wiring(switches={name: None for name in self.nodes if name in routings or self.is_switch(name)})
        seen: set[tuple[str, str]] = set()
        for link in self.links:
            ends = [(node_name(name), port) for name, port in self.endpoints(link)]
            if len(ends) != 2 or any(name not in self.nodes for name, _ in ends):
                wiring.assume(self.path.name, "links that lead out of the lab are left out")
            elif not any(name in wiring.switches for name, _ in ends):
                wiring.assume(self.path.name, "links between two hosts are left out")
            else:
                near, far = (End(name, _port(routings.get(name), name, text, link)) for name, text in ends)
                for name, text in (
                    (end.node, end.port or text) for end, (_, text) in zip((near, far), ends, strict=True)
                ):
                    if (name, text) in seen:
                        raise InputError(f"{link.place}: {name}:{text} is in two links; keep one")
                    seen.add((name, text))
                wiring.cables.append((near, far))
        wired = {name for name, _ in seen}
        for name in (name for name in self.nodes if name not in wired):
            wiring.assume(name, "left out, having no link")
            wiring.switches.pop(name, None)
        return wiring

    def endpoints(self, link: Tree) -> list[tuple[str, str]]:
        written = _at(link, "endpoints")
        ends = []
        for end in written if isinstance(written, Items) else ():
            name, _, port = (
                end.partition(":") if isinstance(end, Text) else (_at(end, "node"), "", _at(end, "interface"))
            )
            if not (isinstance(name, str) and isinstance(port, str) and port):
                raise InputError(f"{end.place}: expected an endpoint such as leaf1:eth1")
            if node_name(name) not in (*self.nodes, *_OUTSIDE):
                raise InputError(f"{end.place}: there is no node {name!r}; {suggest(name, self.nodes)}")
            ends.append((str(name), str(port)))
        return ends


def _port(routing: Routing | None, node: str, text: str, link: Tree) -> str | None:
    """ethN is the platform's Nth port."""
    if routing is None:
        return None
    data = routing.database.data
    ports = sorted(entries(data, "PORT"), key=natural)
    if match := re.fullmatch("eth([1-9][0-9]{0,3})", text.lower()):
        position = int(match[1]) - 1
        is_virtual = str(metadata(data).get("hwsku", "Force10-S6000")).startswith(("Force10-S6000", "rocelab-"))
        text = f"Ethernet{4 * position}" if is_virtual else ports[position] if position < len(ports) else text
    if (port := find_port(routing, text)) is None:
        raise InputError(
            f"{link.place}: {node} has no port {text} in {routing.database.source}; {suggest(text, ports)}"
        )
    return port
