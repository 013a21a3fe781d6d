"""The text files: frr.conf and the containerlab topology."""

from __future__ import annotations

from functools import cache

import jinja2

from rocelab.fabric.model import Fabric, Node
from rocelab.rendering.config_db import HOLD_S, KEEPALIVE_S
from rocelab.rendering.stock_sonic import KINDS
from rocelab.runtime.containerlab import IMAGE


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
    peers = [peer for peer in map(fabric.peer, switch.ports) if fabric.nodes[peer.node].role != "host"]
    return (
        _templates()
        .get_template("frr.conf.j2")
        .render(switch=switch, peers=peers, nodes=fabric.nodes, keepalive_s=KEEPALIVE_S, hold_s=HOLD_S)
    )


def clab_yml(name: str, fabric: Fabric, kind: str) -> str:
    template = _templates().get_template("stock.clab.yml.j2" if kind in KINDS else "clab.yml.j2")
    return template.render(name=name, fabric=fabric, kind=kind, image=KINDS.get(kind, IMAGE))
