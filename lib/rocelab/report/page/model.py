"""What a page is made from. It is cheap to keep; the work is done only when a page is written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rocelab.analysis.recorder import Recording
from rocelab.engine.settings import SwitchSettings
from rocelab.fabric.model import Fabric


@dataclass(frozen=True)
class Side:
    """One run: a column of the page."""

    name: str
    measured: dict[str, Any]
    recording: Recording
    switches: Mapping[str, SwitchSettings]
    uses_credits: bool
    fault_links: Sequence[Sequence[int]]  # for each of the measured faults


@dataclass(frozen=True)
class Page:
    lab: str
    description: str
    seed: int
    fabric: Fabric
    sides: Sequence[Side]
    expectations: Sequence[Mapping[str, Any]] = ()
