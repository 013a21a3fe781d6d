"""Reads BUFFER_POOL, BUFFER_PROFILE, BUFFER_PG and BUFFER_QUEUE."""

from __future__ import annotations

from rocelab import units
from rocelab.engine.settings import AccountSettings, PoolSettings
from rocelab.sonic.chips import Chip
from rocelab.sonic.database import HIGHEST_QUEUE, Database, Entry

Accounts = dict[tuple[str, int], AccountSettings]
_DYNAMIC_MODEL = "SONiC's dynamic buffer model is not modelled; give the size that the switch computed"


def read_buffers(database: Database, chip: Chip) -> tuple[dict[str, PoolSettings], Accounts, Accounts]:
    """The pools, then the accounts of priority groups and of queues, by port and index."""
    groups = _accounts(database, "BUFFER_PG", "ingress")
    queues = _accounts(database, "BUFFER_QUEUE", "egress")
    pools = {}
    for name, pool in database.table("BUFFER_POOL").items():
        pool.choice("type", ("ingress", "egress", "both"))
        pool.choice("mode", ("static", "dynamic"))  # only checked: each profile's own threshold field decides
        if "size" not in pool.fields:
            pool.fail("size", f"is missing, and {_DYNAMIC_MODEL}")
        shared_bytes, headroom_bytes = pool.number("size"), pool.number("xoff", 0)
        if shared_bytes > chip.buffer_bytes:
            pool.fail("size", f"is more than {chip.asic}'s {chip.buffer_bytes} bytes; lower it, or correct chip.json")
        if chip.vendor == "broadcom":  # Mellanox sizes are already net
            accounts = [account for account in (*groups.values(), *queues.values()) if account.pool == name]
            taken_bytes = headroom_bytes + sum(
                account.reserved_bytes + (0 if headroom_bytes else account.headroom_bytes) for account in accounts
            )
            if taken_bytes > shared_bytes:
                pool.fail("size", f"is less than the {units.show_bytes(taken_bytes)} reserved in it; raise it")
            shared_bytes -= taken_bytes
        pools[name] = PoolSettings(shared_bytes, headroom_bytes)
    return pools, groups, queues


def _accounts(database: Database, table: str, side: str) -> Accounts:
    accounts: Accounts = {}
    by_profile: dict[str, AccountSettings] = {}
    for place, entry in database.by_port_and_index(table, 7 if side == "ingress" else HIGHEST_QUEUE).items():
        if entry.text("profile") == "NULL":
            entry.fail("profile", f"asks for computed headroom, but {_DYNAMIC_MODEL}")
        profile = entry.follow("profile", "BUFFER_PROFILE") or entry.fail("profile", "is missing; add it")
        if profile.key not in by_profile:
            by_profile[profile.key] = _account(profile, side)
        accounts[place] = by_profile[profile.key]
    return accounts


def _account(profile: Entry, side: str) -> AccountSettings:
    pool = profile.follow("pool", "BUFFER_POOL") or profile.fail("pool", "is missing; add it")
    kind = pool.choice("type", ("ingress", "egress", "both"))
    if kind == "both":
        pool.fail("type", "one pool for both sides is not modelled; use an ingress and an egress pool")
    if kind != side:
        profile.fail("pool", f"{pool.key} is an {kind} pool, but the profile is used at {side}")
    if profile.choice("headroom_type", ("static", "dynamic"), "static") == "dynamic":
        profile.fail("headroom_type", _DYNAMIC_MODEL)
    if profile.choice("packet_discard_action", ("drop", "trim"), "drop") == "trim":
        profile.fail("packet_discard_action", "trimming is not modelled; use drop")
    if ("dynamic_th" in profile.fields) == ("static_th" in profile.fields):
        profile.fail("", "needs exactly one of dynamic_th and static_th")
    size_bytes, xoff_bytes = profile.number("size"), profile.number("xoff", 0)
    private_bytes = 0 if pool.number("xoff", 0) else xoff_bytes
    return AccountSettings(
        pool=pool.key,
        reserved_bytes=max(size_bytes - private_bytes, 0),
        alpha_exponent=profile.optional_number("dynamic_th", -8, 7),
        static_limit_bytes=profile.number("static_th", 0),
        headroom_bytes=xoff_bytes,
        xon_bytes=profile.number("xon", 0),
        xon_offset_bytes=profile.optional_number("xon_offset"),
    )
