"""A lab's faults."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from rocelab.spec.fields import Listed, Model, TimePs


class Fault(Model):
    at_ps: TimePs = Field(alias="at")
    link_down: Annotated[tuple[str, str], Listed]
