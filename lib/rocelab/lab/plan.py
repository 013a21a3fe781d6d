"""A lab with every file read and every name resolved: all that a run needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from rocelab.engine.settings import NicSettings
from rocelab.fabric.model import Fabric, Node
from rocelab.lab.faults import LinkFault
from rocelab.sonic.chips import Chip
from rocelab.sonic.reader import Reading, read_switch
from rocelab.spec.lab import Condition
from rocelab.spec.nic import NicSpec
from rocelab.workload.patterns import Workload


@dataclass(frozen=True)
class SwitchSetup:
    config_db: dict[str, Any]
    chip: Chip
    reading: Reading  # of exactly those two


@dataclass(frozen=True)
class Setup:
    """One config, worked out for every node."""

    name: str
    switches: dict[str, SwitchSetup]
    nic_specs: dict[str, NicSpec]
    nics: dict[str, NicSettings]
    convergence_ps: int
    notes: tuple[str, ...]

    @property
    def down_links(self) -> frozenset[int]:
        return frozenset(link for switch in self.switches.values() for link in switch.reading.down_links)

    def with_switch(self, switch: Node, config_db: dict[str, Any], source: str) -> Setup:
        """Raises InputError, naming `source`, for a config that the switch would not take."""
        chip = self.switches[switch.name].chip
        changed = SwitchSetup(config_db, chip, read_switch(config_db, source, chip, switch.ports))
        return replace(self, switches=self.switches | {switch.name: changed})


@dataclass(frozen=True)
class Expectation:
    path: str
    condition: Condition
    place: str


@dataclass(frozen=True)
class Plan:
    name: str
    source: str  # the lab file, as an absolute path
    description: str
    seed: int
    time_limit_ps: int
    fabric: Fabric
    setup: Setup
    compare: tuple[Setup, ...]
    workloads: tuple[Workload, ...]
    faults: tuple[LinkFault, ...]
    expectations: tuple[Expectation, ...]
