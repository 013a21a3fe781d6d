"""The topology format."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field, model_validator

from rocelab.spec.fields import (
    FORMAT,
    CablePs,
    DelayPs,
    Format,
    Listed,
    Model,
    Paths,
    SpeedMbps,
    from_text,
    one_of,
    validate,
)
from rocelab.spec.tree import Table, table_at

MAX_HOSTS = 65_536
MAX_LINKS = 131_072
MAX_GROUPS = 255  # one byte of the frame names a detour's group
MAX_ROUTERS = 1024
MAX_SWITCH_HOSTS = 2048
HostCount = Annotated[int, Field(ge=1, le=MAX_SWITCH_HOSTS)]


class LinkSpec(Model):
    """What is left out comes from the more general level."""

    speed_mbps: SpeedMbps | None = Field(None, alias="speed")
    cable_ps: CablePs | None = Field(None, alias="cable")
    delay_ps: DelayPs | None = Field(None, alias="delay")

    @model_validator(mode="after")
    def _one_length(self) -> LinkSpec:
        if self.cable_ps is not None and self.delay_ps is not None:
            raise ValueError("has both cable and delay; keep one")
        return self


class LinkOverride(LinkSpec):
    between: Annotated[tuple[str, str], Listed]


class SwitchOverride(LinkSpec):
    hosts: Annotated[int, Field(ge=0, le=MAX_SWITCH_HOSTS)] | None = None


class _Kind(Model):
    kind: Annotated[str, one_of("star", "leaf-spine", "dragonfly", "sonic")]


class _Wired(LinkSpec, _Kind):
    format: Format = FORMAT
    description: str = ""
    host_links: LinkSpec = LinkSpec()
    links: tuple[LinkOverride, ...] = ()


class _Topology(_Wired):
    switches: dict[str, SwitchOverride] = Field(default_factory=dict)


class Sonic(_Wired):
    """The user's own switches."""

    files: Paths = ()
    wiring: Annotated[str, from_text(str)] | None = None
    hosts_per_neighbour: Annotated[int, Field(ge=0, le=64)] = 2
    fabric_links: LinkSpec = LinkSpec()

    @model_validator(mode="after")
    def _names_something(self) -> Sonic:
        if not self.files and not self.wiring:
            raise ValueError("kind sonic takes files (config_db.json files) or wiring (a containerlab file); add one")
        return self


class Star(_Topology):
    hosts: HostCount


class LeafSpine(_Topology):
    leaves: Annotated[int, Field(ge=1, le=1024)]
    spines: Annotated[int, Field(ge=1, le=512)]
    hosts_per_leaf: HostCount
    links_per_spine: Annotated[int, Field(ge=1, le=64)] = 1
    fabric_links: LinkSpec = LinkSpec()

    @model_validator(mode="after")
    def _within_limits(self) -> LeafSpine:
        if self.spines * self.links_per_spine > 512:
            raise ValueError("a leaf can have at most 512 uplinks (spines times links_per_spine)")
        if self.leaves * self.spines * self.links_per_spine > MAX_LINKS:
            raise ValueError(f"has more than the limit of {MAX_LINKS:,} links between switches")
        return self


class Dragonfly(_Topology):
    hosts_per_router: HostCount
    routers_per_group: Annotated[int, Field(ge=1, le=256)]
    global_links: Annotated[int, Field(ge=1, le=256)]  # of each router
    groups: Annotated[int, Field(ge=2, le=MAX_GROUPS)] | None = None
    fabric_links: LinkSpec = LinkSpec()
    local: LinkSpec = LinkSpec()
    between_groups: LinkSpec = Field(LinkSpec(), alias="global")

    @property
    def group_count(self) -> int:
        return self.groups or self.routers_per_group * self.global_links + 1

    @model_validator(mode="after")
    def _within_limits(self) -> Dragonfly:
        most = self.routers_per_group * self.global_links + 1
        routers = self.group_count * self.routers_per_group
        if self.group_count > most:
            raise ValueError(f"a group's {most - 1} global links reach at most {most} groups; use fewer, or more links")
        if self.group_count > MAX_GROUPS or routers > MAX_ROUTERS:
            raise ValueError(f"has more than the limit of {MAX_GROUPS} groups or {MAX_ROUTERS:,} routers; lower groups")
        if routers * (self.routers_per_group + self.global_links) > 2 * MAX_LINKS:
            raise ValueError(f"has more than the limit of {MAX_LINKS:,} links between switches")
        return self


Topology = Star | LeafSpine | Dragonfly


def read_topology(tree: Table) -> Topology | Sonic:
    kind = validate(_Kind, table_at([item for item in tree.items() if item[0] == "kind"], tree.place), "topology")
    if kind.kind == "sonic":
        return validate(Sonic, tree, "topology")
    if kind.kind == "dragonfly":
        return validate(Dragonfly, tree, "topology")
    return validate(Star, tree, "topology") if kind.kind == "star" else validate(LeafSpine, tree, "topology")
