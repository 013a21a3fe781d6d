"""What SONiC has no table for: a switch chip's cell, memory and delays."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from rocelab.engine.settings import FIVE_TUPLE, BalancingSettings, PoolSettings, PortSettings, SwitchSettings
from rocelab.seeds import derive

QUANTUM_BYTES = 64
CHOICES = {
    "routing": ("minimal", "valiant", "ugal"),
    "balancing": ("ecmp", "spray", "adaptive"),
    "flow_control": ("pfc", "credits"),
}
HASH_FIELDS = (*sorted(FIVE_TUPLE), "IN_PORT")
# The longest that IEEE 802.3 lets a port go on sending after a pause arrives, in quanta, by speed.
_REACTION_QUANTA = {1_000: 2, 10_000: 67, 25_000: 80, 40_000: 118, 50_000: 147, 100_000: 394, 200_000: 453}
_FASTEST_REACTION_QUANTA = 905


@dataclass(frozen=True)
class Chip:
    asic: str
    vendor: Literal["broadcom", "mellanox"]
    cell_bytes: int
    buffer_bytes: int
    latency_ps: int = 0
    pause_reaction_ps: int | None = None  # None: the standard's limit for the port's speed
    routing: str = "minimal"  # on a Dragonfly
    balancing: str = "ecmp"
    hash_seed: int | None = None  # None: each switch has its own
    flow_control: str = "pfc"
    credit_buffer_bytes: int = 128 << 10

    @property
    def reorders(self) -> bool:
        return self.routing != "minimal" or self.balancing != "ecmp"

    @property
    def slices(self) -> int:
        """The memories that a stock config's static_th counts by. The engine has one."""
        return 2 if self.asic == "tomahawk5" else 1

    def in_cells(self, size_bytes: int) -> int:
        return -(-size_bytes // self.cell_bytes) * self.cell_bytes

    def switch_settings(
        self, pools: Mapping[str, PoolSettings], ports: tuple[PortSettings, ...], hash_fields: frozenset[str]
    ) -> SwitchSettings:
        salt = None if self.hash_seed is None else derive("hash", self.hash_seed)
        balancing = BalancingSettings(self.balancing, hash_fields, salt)
        return SwitchSettings(self.cell_bytes, self.buffer_bytes, pools, ports, self.latency_ps, balancing)


# Broadcom sizes are the largest stock SONiC pool, the part of the memory that a config can hand out.
CHIPS = {
    chip.asic: chip
    for chip in (
        Chip("trident2", "broadcom", 208, 12_766_208),
        Chip("trident3", "broadcom", 256, 32_712_448),
        Chip("tomahawk", "broadcom", 208, 15_982_720),
        Chip("tomahawk2", "broadcom", 208, 43_468_672),
        Chip("tomahawk3", "broadcom", 254, 66_394_076),
        Chip("tomahawk5", "broadcom", 254, 164_619_432),
        Chip("spectrum", "mellanox", 96, 13_945_824),
        Chip("spectrum2", "mellanox", 144, 34_287_552),
        Chip("spectrum3", "mellanox", 144, 60_817_392),
        Chip("spectrum4", "mellanox", 192, 158_229_504),
    )
}


# Model numbers, as they appear in hwsku and platform.
_MODELS = {
    "trident2": "s6000|7050_?qx|as5712|as6712",
    "trident3": "7050_?[cs]x3|s52[0-9]{2}f|as7326|as7726",
    "tomahawk": "s6100|z9100|7060_?cx|dx010|as7712",
    "tomahawk2": "z9264|7260_?cx3|as7816",
    "tomahawk3": "z9332|7060_?[dp]x4|as9716",
    "tomahawk5": "7060_?x6|z9864|as9817",
    "spectrum": "sn2[0-9]{3}",
    "spectrum2": "sn3[0-9]{3}",
    "spectrum3": "sn4[0-9]{3}",
    "spectrum4": "sn5400|sn56[01]0",
}


def chip_of_model(model: str) -> Chip | None:
    text = model.lower().replace("-", "_")
    return next((CHIPS[asic] for asic, known in _MODELS.items() if re.search(f"{known}|^rocelab_{asic}$", text)), None)


def reaction_quanta(speed_mbps: int) -> int:
    return next((quanta for speed, quanta in _REACTION_QUANTA.items() if speed_mbps <= speed), _FASTEST_REACTION_QUANTA)


def standard_reaction_ps(speed_mbps: int) -> int:
    return reaction_quanta(speed_mbps) * QUANTUM_BYTES * 8_000_000 // speed_mbps
