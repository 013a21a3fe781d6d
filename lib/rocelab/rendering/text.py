"""The text files: frr.conf and the containerlab topology."""

from __future__ import annotations

import re
from functools import cache

import jinja2

from rocelab.fabric.model import Fabric, Node, Port
from rocelab.fabric.routes import GLOBAL_HOP_LENGTH
from rocelab.rendering.config_db import HOLD_S, KEEPALIVE_S
from rocelab.rendering.stock_sonic import KINDS
from rocelab.runtime.containerlab import IMAGE

_MOST_PATHS = 256  # of the distributions' FRR; SONiC's takes more
_PLATFORM_LINE = re.compile(
    r"(no )?(agentx|fpm|log|zebra nexthop|zebra nexthop-group|bgp suppress-fib-pending|ipv6 forwarding|end$"
    r"|Building configuration|Current configuration)\b"
)


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("rocelab.rendering"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def frr_conf(fabric: Fabric, switch: Node) -> str:
    if switch.frr_conf is not None:
        return switch.frr_conf
    peers = {
        peer.address: peer
        for port, peer in zip(switch.ports, map(fabric.peer, switch.ports), strict=True)
        if fabric.nodes[peer.node].role != "host" and port.has_session
    }
    template = _templates().get_template("frr.conf.j2")
    return template.render(
        switch=switch,
        peers=peers.values(),
        global_peers=list(filter(fabric.is_global, peers.values())),
        global_hop_length=GLOBAL_HOP_LENGTH,
        most_paths=max(64, _equal_paths(fabric, switch, list(peers.values()))),
        nodes=fabric.nodes,
        keepalive_s=KEEPALIVE_S,
        hold_s=HOLD_S,
    )


def _equal_paths(fabric: Fabric, switch: Node, peers: list[Port]) -> int:
    """At most. Downwards, a spine has only the parallel links to one leaf, which are never more than 64."""
    return sum(switch.role not in ("spine", "core") or fabric.nodes[peer.node].role == "core" for peer in peers)


def frr_commands(text: str) -> list[list[str]]:
    return [line.split() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("!")]


def running_frr_conf(fabric: Fabric, switch: Node) -> str:
    """Without the lines that tie FRR to the rest of a real switch, and with what the lab's kernels need."""
    if switch.frr_conf is None:
        return frr_conf(fabric, switch)
    text = re.sub("(?<=maximum-paths )[0-9]{3,9}", lambda match: str(min(int(match[0]), _MOST_PATHS)), switch.frr_conf)
    lines = ["!" if _PLATFORM_LINE.match(line.strip()) else line for line in text.splitlines()]  # keeps line numbers
    return "\n".join([*lines, "no zebra nexthop kernel enable", ""])


def clab_yml(name: str, fabric: Fabric, kind: str) -> str:
    template = _templates().get_template("stock.clab.yml.j2" if kind in KINDS else "clab.yml.j2")
    return template.render(name=name, fabric=fabric, kind=kind, image=KINDS.get(kind, IMAGE))
