"""A lab's workload entries."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field, model_validator

from rocelab import units
from rocelab.spec.fields import (
    Dscp,
    Listed,
    Model,
    Name,
    NodeSet,
    TimePs,
    bounded,
    one_of,
)

_KEYS_BY_KIND = {
    "flow": ("from", "to"),
    "incast": ("from", "to"),
    "permutation": ("hosts",),
    "allreduce": ("hosts",),
}


class Entry(Model):
    name: Name | None = None
    kind: Annotated[str, one_of(*_KEYS_BY_KIND)]
    size_bytes: Annotated[int, bounded(units.parse_bytes, "1", "1TB")] = Field(alias="size")
    sources: NodeSet | None = Field(None, alias="from")
    targets: NodeSet | None = Field(None, alias="to")
    hosts: NodeSet | None = None
    shift: int | None = None
    dscp: Dscp | None = None
    start_ps: TimePs = Field(0, alias="start")
    after: Annotated[tuple[str, ...], Listed] = ()

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Entry:
        needed = _KEYS_BY_KIND[self.kind]
        for key, value in (("from", self.sources), ("to", self.targets), ("hosts", self.hosts)):
            if (value is not None) != (key in needed):
                verb = "add" if value is None else "remove"
                raise ValueError(f"{self.kind} takes {' and '.join(needed)}; {verb} {key}")
        if self.shift is not None and self.kind != "permutation":
            raise ValueError("only a permutation takes shift; remove it")
        return self
