"""A lab's faults, on its fabric."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rocelab.errors import InputError
from rocelab.fabric.model import Fabric
from rocelab.spec.faults import Fault
from rocelab.spec.tree import Table, place_of


@dataclass(frozen=True)
class LinkFault:
    at_ps: int
    links: frozenset[int]


def resolve_faults(written: Sequence[Fault], tree: Table, fabric: Fabric) -> tuple[LinkFault, ...]:
    faults = []
    for position, fault in enumerate(written):
        try:
            faults.append(LinkFault(fault.at_ps, frozenset(fabric.links_between(*fault.link_down))))
        except ValueError as error:
            raise InputError(f"{place_of(tree, ('faults', position))}: faults.{position}.link_down: {error}") from None
    return tuple(sorted(faults, key=lambda fault: fault.at_ps))
