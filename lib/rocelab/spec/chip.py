"""A config's `chip` section: what SONiC has no table for."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from rocelab import units
from rocelab.sonic.chips import ROUTINGS
from rocelab.spec.fields import DelayPs, Model, bounded, one_of


class ChipSpec(Model):
    cell_bytes: Annotated[int, bounded(units.parse_bytes, "1", "4096")] | None = Field(None, alias="cell")
    buffer_bytes: Annotated[int, bounded(units.parse_bytes, "64KB", "64GB")] | None = Field(None, alias="buffer")
    routing: Annotated[str, one_of(*ROUTINGS)] | None = None
    latency_ps: DelayPs | None = Field(None, alias="latency")
    pause_reaction_ps: DelayPs | None = Field(None, alias="pause_reaction")
