"""What a change alters in the config_db files, and whether the lab acts on each part."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from rocelab.checking.findings import by_place, show_places
from rocelab.fabric.model import Node
from rocelab.lab.plan import SwitchSetup
from rocelab.nos.sonic.adding_qos import QOS_TABLES
from rocelab.rehearsing.change import State
from rocelab.rehearsing.idle import matters
from rocelab.sonic.buffer_manager import is_dynamic, lossless_ports, profile_name
from rocelab.sonic.documents import NOT_PORTS, PORT_TABLES, Document, entries
from rocelab.sonic.read_routing import ROUTING_TABLES
from rocelab.sonic.reader import fields_in_use
from rocelab.sonic.secrets import HIDDEN, has_secret_keys, redact

Leaf = tuple[str, str, str]
"""Table, key and field."""

# Best first. One setting on many ports has the best status that it has on any of them.
STATUSES = ("modelled", "no effect", "unused", "not modelled")
_BY_PORT = ("PORT", *PORT_TABLES)
# Without a policer every packet is green.
_WITHOUT_EFFECT = re.compile("description|default_pfcwd_status|(wred_)?(yellow|red)_.*")


def _leaves(data: Document) -> dict[Leaf, Any]:
    found: dict[Leaf, Any] = {}
    for table, rows in data.items():
        for key, fields in rows.items() if isinstance(rows, dict) else [("", rows)]:
            pairs = fields.items() if isinstance(fields, dict) and fields else [("", fields)]
            found |= {(table, key, field): value for field, value in pairs}
    return found


def _changed(before: Document, after: Document) -> Iterator[tuple[Leaf, str | None, str | None]]:
    """With the old and the new value as they may be shown."""
    for table in dict.fromkeys([*before, *after]):
        sides = [{table: data[table]} if table in data else {} for data in (before, after)]
        if sides[0] == sides[1]:
            continue
        if has_secret_keys(table):
            yield (table, HIDDEN, ""), HIDDEN, HIDDEN
            continue
        (old, new), shown = map(_leaves, sides), [_leaves(redact(side)) for side in sides]
        for leaf in dict.fromkeys([*old, *new]):
            is_emptied = not leaf[2] and all(leaf[1] in entries(side, table) for side in sides)
            if _text(old.get(leaf)) != _text(new.get(leaf)) and not is_emptied:
                yield leaf, _text(shown[0].get(leaf)), _text(shown[1].get(leaf))


def _text(value: object) -> str | None:
    return None if value is None else json.dumps(value) if isinstance(value, list | dict) else str(value)


def _size(data: Document, table: str) -> str | None:
    count = len(entries(data, table))
    return f"{count:,} {'entry' if count == 1 else 'entries'}" if count else None


def differences(before: State, after: State, given_qos: Collection[str]) -> list[dict[str, Any]]:
    """A whole QoS set is shown table by table, since its entries stand or fall together."""
    found = []
    statuses: dict[tuple[str, str | None, str | None], str] = {}
    for node in before.fabric.switches:
        sides = before.setup.switches[node.name], after.setup.switches[node.name]
        if node.is_supplied or sides[0].config_db == sides[1].config_db:
            continue
        in_use = set().union(*(fields_in_use(side.config_db, side.chip, node.ports) for side in sides))
        modelled: dict[tuple[str, str | None, str | None], list[Leaf]] = {}
        documents = [side.config_db for side in sides]
        if node.name in given_qos:
            unmodelled = {*sides[0].reading.unmodelled, *sides[1].reading.unmodelled}
            for table in (name for name in QOS_TABLES if documents[0].get(name) != documents[1].get(name)):
                what = table, _size(documents[0], table), _size(documents[1], table)
                found.append((what, node.name, ""))
                statuses[what] = "not modelled" if f"table {table}" in unmodelled else "modelled"
            documents = [{name: rows for name, rows in data.items() if name not in QOS_TABLES} for data in documents]
        for leaf, old, new in _changed(*documents):
            table, key, field = leaf
            if table == "CABLE_LENGTH":
                what, port = (f"{table}|{key}", old, new), field
            elif table in _BY_PORT and key.partition("|")[0] not in NOT_PORTS:
                port, bar, index = key.partition("|")
                what, port = (f"{table}|*{bar}{index} {field}".strip(), old, new), port[:40]
            else:
                what, port = (f"{table}|{key} {field}".strip("| "), old, new), ""
            found.append((what, node.name, port))
            status = _status(leaf, leaf in in_use, old is None or new is None, *sides)
            if table == "FLEX_COUNTER_TABLE" and node.name in given_qos:  # it turns the set's watchdog on
                status = "no effect"
            if status == "modelled":
                modelled.setdefault(what, []).append(leaf)
            else:
                statuses[what] = min(status, statuses.get(what, status), key=STATUSES.index)
        for what, leaves in modelled.items():
            if statuses.get(what) != "modelled":
                has_effect = _recables(node, after, leaves) or matters(node, *sides, leaves)
                statuses[what] = "modelled" if has_effect else "unused"
    return [
        dict(zip(("setting", "before", "after"), what, strict=True))
        | {"place": show_places(places), "status": statuses[what]}
        for what, places in by_place(found).items()
    ]


def _recables(node: Node, after: State, leaves: list[Leaf]) -> bool:
    names = {field for table, _, field in leaves if table == "CABLE_LENGTH"}
    return any(port.name in names and port.delay_ps != after.fabric.ports[port.number].delay_ps for port in node.ports)


def _status(leaf: Leaf, is_read: bool, is_new_or_gone: bool, before: SwitchSetup, after: SwitchSetup) -> str:
    table, _, field = leaf
    if _WITHOUT_EFFECT.fullmatch(field) or (field == "hwsku" and before.chip != after.chip):
        return "no effect"
    if (
        table == "FLEX_COUNTER_TABLE"
        and is_read
        and is_new_or_gone
        and before.reading.settings != after.reading.settings
    ):
        return "no effect"  # it comes and goes with the watchdog's own entries
    if table == "CABLE_LENGTH":
        speed, cable, _ = lossless_ports(after.config_db).get(field, ("", "", ""))
        is_known = after.lookup is not None or profile_name(speed, cable) in entries(after.config_db, "BUFFER_PROFILE")
        return "modelled" if is_known or is_dynamic(after.config_db) else "not modelled"
    if is_read:
        return "not modelled" if (table, field) == ("BUFFER_POOL", "mode") and not is_new_or_gone else "modelled"
    unmodelled = {*before.reading.unmodelled, *after.reading.unmodelled}
    is_foreign = table in (*ROUTING_TABLES, "DEVICE_METADATA", "VERSIONS") or field in ("lanes", "alias", "index")
    return "not modelled" if is_foreign or unmodelled & {f"table {table}", f"{table} field {field}"} else "unused"
