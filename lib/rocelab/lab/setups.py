"""Works a config out for every node. Each switch's QoS passes through its config_db.json."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, TypeVar

from rocelab.errors import InputError
from rocelab.fabric.model import Fabric, Node, select, show_nodes
from rocelab.lab.nics import nic_settings
from rocelab.lab.plan import Setup, SwitchSetup
from rocelab.rendering.config_db import config_db, routing_tables
from rocelab.rendering.text import frr_conf
from rocelab.sonic.chip_file import read_chip
from rocelab.sonic.database import MAX_FILE_BYTES, parse_json
from rocelab.sonic.qos_tables import chip_of
from rocelab.sonic.reader import read_switch
from rocelab.spec.config import Config, SwitchSpec
from rocelab.spec.fields import Problems, validate
from rocelab.spec.nic import NicSpec
from rocelab.spec.sources import path_from
from rocelab.spec.tree import Table, Text, Tree, merge, read_text, table_at

_SpecT = TypeVar("_SpecT", SwitchSpec, NicSpec)
_SWITCH_KEYS = {field.alias or key for key, field in SwitchSpec.model_fields.items()}


def switch_keys(config: Table) -> list[str]:
    """The keys that a switch's own config_db.json makes idle. `pfc` still reaches the NICs."""
    return [str(key) for key in config if key in _SWITCH_KEYS - {"pfc"} or key == "switches"]


def _was_set_on_command_line(tree: Tree) -> bool:
    return str(tree.place).startswith("--set") or (
        isinstance(tree, Table) and any(map(_was_set_on_command_line, tree.values()))
    )


def make_setup(name: str, config: Config, tree: Table, fabric: Fabric) -> Setup:
    """`config` was validated from `tree`, which the overrides are merged into."""
    switch_tree = table_at([item for item in tree.items() if item[0] in _SWITCH_KEYS], tree.place)
    nic_tree = merge(
        table_at([item for item in tree.items() if item[0] == "pfc"], tree.place),
        tree.get("nic", table_at((), tree.place)),
    )
    switch_specs = _overridden(SwitchSpec, switch_tree, tree, "switches", fabric.switches)
    nic_specs = _overridden(NicSpec, nic_tree, tree, "hosts", fabric.hosts)
    folder = _config_folder(tree, fabric)

    idle = [key for key in switch_keys(tree) if _was_set_on_command_line(tree[key])]

    problems = Problems()
    switches = {}
    notes: dict[str, list[str]] = {}
    for switch in fabric.switches:
        spec = switch_specs[switch.name]
        found: list[str] = []
        with problems:
            if folder and (folder / switch.name / "config_db.json").exists():
                switches[switch.name] = _from_files(fabric, switch, spec, folder / switch.name, found)
                found += [f"--set config.{key} has no effect here, since config_db.json decides" for key in idle]
            else:
                switches[switch.name] = _generated(fabric, switch, spec, tree)
                found += [f"has no config_db.json in {folder}, so it runs the generated one"] if folder else []
            for note in (*found, *switches[switch.name].reading.notes):
                notes.setdefault(note, []).append(switch.name)
    problems.check()
    return Setup(
        name=name,
        switches=switches,
        nic_specs=nic_specs,
        nics={host.name: nic_settings(nic_specs[host.name], host.ports[0]) for host in fabric.hosts},
        convergence_ps=config.convergence_ps,
        notes=tuple(f"{show_nodes(names)}: {note}" for note, names in notes.items()),
    )


def _overridden(model: type[_SpecT], base: Tree, config: Table, key: str, nodes: list[Node]) -> dict[str, _SpecT]:
    """Each node's settings: the fabric-wide ones, then each override that names it, in the order written."""
    overrides = config.get(key, Table())
    assert isinstance(overrides, Table)
    known = dict.fromkeys(node.name for node in nodes)
    applying: dict[str, tuple[str, ...]] = dict.fromkeys(known, ())
    problems = Problems()
    for pattern, override in overrides.items():
        try:
            for name in select(pattern.split(","), known):
                applying[name] += (pattern,)
        except ValueError as error:
            problems.add(f"{override.place}: config.{key}.{pattern}: {error}")
    specs = {}
    for patterns in dict.fromkeys(applying.values()):
        tree = base
        for pattern in patterns:
            tree = merge(tree, overrides[pattern])
        with problems:
            specs[patterns] = validate(model, tree, "config", key, *patterns[-1:])
    problems.check()
    return {name: specs[patterns] for name, patterns in applying.items()}


def _config_folder(tree: Table, fabric: Fabric) -> Path | None:
    written = tree.get("config_db")
    if not isinstance(written, Text):
        return None
    folder = path_from(written)
    if not any(os.path.exists(folder / switch.name / "config_db.json") for switch in fabric.switches):  # noqa: PTH110
        raise InputError(
            f"{written.place}: config.config_db: found no {folder / fabric.switches[0].name / 'config_db.json'} "
            "nor another switch's; name a folder as `rocelab render` writes it"
        )
    return folder


def _generated(fabric: Fabric, switch: Node, spec: SwitchSpec, tree: Table) -> SwitchSetup:
    try:
        data = config_db(fabric, switch, spec)
    except ValueError as error:
        raise InputError(f"{tree.place}: config: on {switch.name}, {error}") from None
    chip = chip_of(spec)
    return SwitchSetup(data, chip, read_switch(data, f"{switch.name}'s config_db.json", chip, switch.ports))


def _from_files(fabric: Fabric, switch: Node, spec: SwitchSpec, folder: Path, notes: list[str]) -> SwitchSetup:
    def load(path: Path) -> dict[str, Any]:
        return parse_json(read_text(path, MAX_FILE_BYTES), str(path))

    path, chip_path, frr_path = (folder / name for name in ("config_db.json", "chip.json", "frr.conf"))
    data = load(path)
    chip = read_chip(load(chip_path), str(chip_path)) if chip_path.exists() else chip_of(spec)
    reading = read_switch(data, str(path), chip, switch.ports)
    if frr_path.exists() and _commands(read_text(frr_path)) != _commands(frr_conf(fabric, switch)):
        raise InputError(
            f"{frr_path}: differs from the routing config that this topology gives, and your own routing is not "
            "modelled; render it again or remove the file"
        )
    for table, expected in routing_tables(fabric, switch).items():
        if data.get(table, {}) != expected:
            notes.append(f"changes to {table} are not modelled; addresses and routing follow the topology")
    try:
        generated = config_db(fabric, switch, spec)
    except ValueError:
        generated = {}
    if str(data.get("DEVICE_METADATA", {}).get("localhost", {}).get("bgp_asn")) != str(switch.asn):
        notes.append("bgp_asn is not modelled; routing follows the topology")
    if data.get("CABLE_LENGTH") != generated.get("CABLE_LENGTH"):
        notes.append("CABLE_LENGTH does not resize headroom here, as it would in SONiC; BUFFER_PROFILE xoff counts")
    notes.append(f"QoS comes from the config_db.json in {folder.parent}, not from the config's switch settings")
    return SwitchSetup(data, chip, reading)


def _commands(frr_text: str) -> list[list[str]]:
    return [line.split() for line in frr_text.splitlines() if line.strip() and not line.lstrip().startswith("!")]
