"""Where SAI's rules put a buffer's limits, worked out from config_db.json alone and not from the engine."""

import math
from dataclasses import dataclass

from validation.common import Keys
from validation.conformance.bed import CELL_BYTES, A, B, port_of
from validation.conformance.frames import FRAME_BYTES

CHARGE_BYTES = math.ceil(FRAME_BYTES / CELL_BYTES) * CELL_BYTES


@dataclass(frozen=True)
class Limits:
    shared_bytes: int
    alpha: float
    reserved_bytes: int
    headroom_bytes: int
    headroom_pool_bytes: int
    xon_offset_bytes: int

    def packets(self, others_bytes: int = 0, less_bytes: int = 0) -> int:
        """The most that fit where use = reserved + alpha x free - `less_bytes`, beside others' shared bytes."""
        share_bytes = (self.alpha * (self.shared_bytes - others_bytes) - less_bytes) / (1 + self.alpha)
        return int((self.reserved_bytes + share_bytes) // CHARGE_BYTES)


def _limits(config_db: Keys, table: str, key: str) -> Limits:
    profiles = {name: config_db["BUFFER_PROFILE"][entry["profile"]] for name, entry in config_db[table].items()}
    profile = profiles[key]
    pool = config_db["BUFFER_POOL"][profile["pool"]]
    all_reserved_bytes = sum(int(each["size"]) for each in profiles.values() if each["pool"] == profile["pool"])
    headroom_bytes, headroom_pool_bytes = int(profile.get("xoff", 0)), int(pool.get("xoff", 0))
    return Limits(
        shared_bytes=int(pool["size"]) - all_reserved_bytes - headroom_pool_bytes,
        alpha=2.0 ** int(profile["dynamic_th"]),
        reserved_bytes=int(profile["size"]) - (0 if headroom_pool_bytes else headroom_bytes),
        headroom_bytes=headroom_bytes,
        headroom_pool_bytes=headroom_pool_bytes,
        xon_offset_bytes=int(profile.get("xon_offset", 0)),
    )


def lossless_limits(config_db: Keys) -> Limits:
    return _limits(config_db, "BUFFER_PG", f"{port_of(A)}|3")


def lossy_limits(config_db: Keys) -> Limits:
    return _limits(config_db, "BUFFER_QUEUE", f"{port_of(B)}|0")
