"""Nodes, ports and links. A port's number is the one the engine gives it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network
from typing import Literal

from rocelab.errors import suggest

Role = Literal["host", "leaf", "spine", "switch"]


@dataclass(frozen=True)
class Port:
    """The two ends of link n are ports 2n and 2n + 1, and the two addresses of one /31."""

    number: int
    node: str
    index: int
    address: IPv4Address
    speed_mbps: int
    delay_ps: int

    @property
    def name(self) -> str:
        return f"Ethernet{4 * self.index}"

    @property
    def wire(self) -> str:
        return f"eth{self.index + 1}"

    @property
    def link(self) -> int:
        return self.number // 2

    @property
    def mac(self) -> int:
        return 0x0200 << 32 | int(self.address)


@dataclass
class Node:
    name: str
    role: Role
    asn: int = 0
    loopback: IPv4Address | None = None
    host_network: IPv4Network | None = None  # covers every host on this switch
    ports: list[Port] = field(default_factory=list)

    @property
    def announced(self) -> list[IPv4Network]:
        own = [IPv4Network(self.loopback)] if self.loopback else []
        return [self.host_network, *own] if self.host_network else own


@dataclass
class Fabric:
    nodes: dict[str, Node]
    ports: list[Port]

    @cached_property
    def hosts(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.role == "host"]

    @cached_property
    def switches(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.role != "host"]

    def peer(self, port: Port) -> Port:
        return self.ports[port.number ^ 1]

    def links_between(self, first: str, second: str) -> list[int]:
        near, far = (find_node(name, self.nodes) for name in (first, second))
        links = [port.link for port in self.nodes[near].ports if self.peer(port).node == far]
        if not links:
            neighbours = dict.fromkeys(self.peer(port).node for port in self.nodes[near].ports)
            raise ValueError(f"{near} has no link to {far}; its neighbours are {show_nodes(neighbours)}")
        return links


def show_mac(mac: int) -> str:
    return mac.to_bytes(6, "big").hex(":")


def find_node(name: str, known: dict[str, Node] | dict[str, None]) -> str:
    if name.lower() not in known:
        raise ValueError(f"{name!r} is not one of {show_nodes(known)}")
    return name.lower()


def select(patterns: Iterable[str], known: dict[str, None]) -> list[str]:
    """Expand `host3`, `host5-12`, `host5-host12`, `spine*` and `all`, in the order written."""
    chosen: dict[str, None] = {}
    for pattern in patterns:
        text = pattern.lower().replace(" ", "")
        if span := re.fullmatch(r"([a-z]+)([0-9]{1,9})(?:-|\.\.|\N{EN DASH})(?:\1)?([0-9]{1,9})", text):
            first, last = int(span[2]), int(span[3])
            if first > last:
                raise ValueError(f"{pattern!r} runs backwards; write {span[1]}{last}-{first}")
            find_node(f"{span[1]}{last}", known)
            names = [f"{span[1]}{number}" for number in range(first, last + 1)]
        elif text == "all" or text.endswith("*"):
            names = [name for name in known if text == "all" or name.startswith(text[:-1])]
            if not names:
                raise ValueError(f"{pattern!r} matches nothing; {suggest(text, known)}")
        else:
            names = [text]
        for name in names:
            if find_node(name, known) in chosen:
                raise ValueError(f"{name} is named twice; keep one")
            chosen[name] = None
    return list(chosen)


def show_nodes(names: Iterable[str]) -> str:
    """The reverse of `select`: host1, host2, host3 as host1-3."""
    spans: list[tuple[str, int, int]] = []
    for name in names:
        stem = name.rstrip("0123456789")
        number = int(name[len(stem) :])
        if spans and spans[-1][0] == stem and spans[-1][2] == number - 1:
            spans[-1] = (stem, spans[-1][1], number)
        else:
            spans.append((stem, number, number))
    return ", ".join(f"{stem}{first}" + (f"-{last}" if last > first else "") for stem, first, last in spans)
