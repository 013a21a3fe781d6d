"""Finds and reads the files that describe real switches."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rocelab.errors import InputError
from rocelab.sonic.buffer_manager import LOOKUP_FILE, Lookup, parse_lookup
from rocelab.sonic.chip_file import read_chip
from rocelab.sonic.chips import CHIPS, Chip, chip_of_model
from rocelab.sonic.database import MAX_FILE_BYTES, parse_json
from rocelab.sonic.documents import PORT_TABLES, Document, entries, merged, metadata, migrated, natural, nested
from rocelab.spec.tree import read_text

MAX_SWITCHES = 2048
_IN_A_FOLDER = ("config_db.json", "qos.json", "buffers.json", LOOKUP_FILE, "chip.json", "frr.conf")
_TELLING_TABLES = ("PORT", "BUFFER_POOL", "DEVICE_METADATA", *PORT_TABLES)


@dataclass(frozen=True)
class SwitchFiles:
    login: str  # the switch's name as the user wrote it, which is also its name for SSH
    source: str
    data: Document
    lookup: Lookup | None
    chip: Chip | None
    frr_conf: str | None

    def find_chip(self) -> tuple[Chip, str | None]:
        """The chip, and what was assumed to name it."""
        own = metadata(self.data)
        if chip := self.chip or chip_of_model(str(own.get("hwsku"))) or chip_of_model(str(own.get("platform"))):
            return chip, None
        sizes = {str(pool.get("size")) for pool in entries(self.data, "BUFFER_POOL").values()}
        for chip in CHIPS.values():
            if str(chip.buffer_bytes) in sizes:
                return chip, f"the ASIC is {chip.asic}, whose memory a buffer pool's size equals"
        cause = f"hwsku {str(own['hwsku'])[:60]!r} is not known" if "hwsku" in own else "it has no hwsku"
        raise InputError(
            f"{self.source}: cannot tell the ASIC, since {cause}; give --asic or config.asic, one of {', '.join(CHIPS)}"
        )


def node_name(text: str) -> str:
    """A host name in the form that a lab's nodes have."""
    return re.sub("[^a-z0-9_-]+", "-", text.lower()).strip("-_")[:48] or "node"


def read_document(path: Path) -> Document:
    return nested(parse_json(read_text(path, MAX_FILE_BYTES), str(path)), str(path))


def read_switch_files(paths: Sequence[Path], login: str | None = None) -> SwitchFiles:
    """One switch, from its folder or from files. JSON files are merged in the order given."""
    files = [file for path in paths for file in _files_in(path)]
    documents = [file for file in files if file.suffix.lower() not in (".ini", ".conf") and file.name != "chip.json"]
    if not documents:
        raise InputError(f"{paths[0]}: is no config_db.json, and none comes with it; add the switch's")
    data: Document = {}
    for file in documents:
        data = merged(data, read_document(file))
    source = " + ".join(map(str, documents))
    if not any(entries(data, table) for table in _TELLING_TABLES):
        raise InputError(f"{source}: has none of SONiC's tables, such as PORT or BUFFER_POOL; is it a config_db.json?")

    # Switches of one model may share a lookup table, in the folder above theirs.
    folder = documents[0].parent
    nearby = [folder / LOOKUP_FILE, *([folder.parent / LOOKUP_FILE] if documents[0].name == "config_db.json" else [])]
    lookups = [file for file in files if file.suffix.lower() == ".ini"] or [file for file in nearby if file.is_file()]
    chips = [file for file in files if file.name == "chip.json"] or [*filter(Path.is_file, [folder / "chip.json"])]
    routing = [file for file in files if file.suffix.lower() == ".conf"]
    routing += filter(Path.is_file, [folder / "frr.conf"] if documents[0].name == "config_db.json" else [])
    return SwitchFiles(
        login=login or str(metadata(data).get("hostname") or "switch1"),
        source=source,
        data=migrated(data),
        lookup=parse_lookup(read_text(lookups[0]), str(lookups[0])) if lookups else None,
        chip=read_chip(read_document(chips[0]), str(chips[0])) if chips else None,
        frr_conf=read_text(routing[0]) if routing else None,
    )


def _files_in(path: Path) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path raises on a name that is too long)
        return [path]
    found = [path / name for name in _IN_A_FOLDER if (path / name).is_file()]
    if not any(file.name in _IN_A_FOLDER[:3] for file in found):
        raise InputError(f"{path}: the folder holds no config_db.json")
    return found


def switches_in(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """By name, each NAME/config_db.json and NAME.json, as the path that reads it; and the other JSON files."""
    found = {path.parent.name: path.parent for path in folder.glob("*/config_db.json")}
    skipped = []
    for path in sorted(folder.glob("[!.]*.json")) if found or not (folder / "config_db.json").exists() else ():
        if not _is_whole(path):
            skipped.append(path.name)
        elif (other := found.setdefault(re.sub(r"[-_.]config_db$", "", path.stem), path)) != path:
            raise InputError(f"{path}: has the same name as {other}; rename one")
        if len(found) > MAX_SWITCHES:
            break
    if len(found) > MAX_SWITCHES:
        raise InputError(f"{folder}: holds more than the limit of {MAX_SWITCHES:,} switches")
    return {name: found[name] for name in sorted(found, key=natural)}, skipped


def _is_whole(path: Path) -> bool:
    """A patch or a fragment may lie beside the switches' files."""
    text = read_text(path, MAX_FILE_BYTES)
    data = {} if text.lstrip().startswith("[") else nested(parse_json(text, str(path)), str(path))
    return any("lanes" in port for port in entries(data, "PORT").values())


def read_fabric_files(paths: Sequence[Path]) -> tuple[dict[str, SwitchFiles], list[str]]:
    """By node: the switches of a folder, or the one switch that the paths describe. Also the files left out."""
    is_folder = len(paths) == 1 and os.path.isdir(paths[0])  # noqa: PTH112
    found, skipped = switches_in(paths[0]) if is_folder else ({}, [])
    switches = [read_switch_files([path], login) for login, path in found.items()] or [read_switch_files(paths)]
    by_node: dict[str, SwitchFiles] = {}
    for switch in switches:
        if (other := by_node.setdefault(node_name(switch.login), switch)) is not switch:
            raise InputError(f"{switch.source}: has the same name as {other.source}; rename one")
    return by_node, skipped if found else []
