"""Takes a command from a node's agent and answers it."""

from __future__ import annotations

import json
import socket
import traceback
from contextlib import suppress
from typing import Any

from rocelab.daemon.running import RunningLab
from rocelab.daemon.shell import config, host, qos_tools, show
from rocelab.daemon.shell.session import Command, Reply, Session
from rocelab.errors import RocelabError
from rocelab.fabric.model import Node

_AGENT_TIMEOUT_S = 5
_SWITCH: dict[str, Command] = {
    "show": show.show,
    "sonic-clear": show.sonic_clear,
    "config": config.config,
    "ecnconfig": qos_tools.ecnconfig,
    "mmuconfig": qos_tools.mmuconfig,
    "pfcwd": qos_tools.pfcwd,
}
_HOST: dict[str, Command] = {"mlnx_qos": host.mlnx_qos, "ethtool": host.ethtool, "rdma": host.rdma}
ALL_COMMANDS = (*_SWITCH, *_HOST)


def commands_of(node: Node) -> dict[str, Command]:
    return _HOST if node.role == "host" else _SWITCH


def serve_command(listener: socket.socket, lab: RunningLab, node: Node) -> None:
    with listener.accept()[0] as sock, suppress(OSError, ValueError):  # the agent may be gone
        sock.settimeout(_AGENT_TIMEOUT_S)
        with sock.makefile("rb") as lines:
            request = json.loads(lines.readline())
        sock.sendall(json.dumps(_answer(Session(lab, node, request))).encode())


def _answer(session: Session) -> dict[str, Any]:
    try:
        name, *words = session.request["argv"]
        if name not in commands_of(session.node):
            return {"status": 127, "text": f"{name} is not a command of a {session.node.role}\n"}
        commands_of(session.node)[name](session, words)
    except Reply as reply:
        return dict(reply.args[0])
    except RocelabError as error:
        return {"status": 2, "text": f"Error: {error}\n"}
    except Exception:  # a bug in one command must not take the lab down
        return {"status": 70, "text": traceback.format_exc()}
    return {"status": 0, "text": "".join(f"{line}\n" for line in session.lines)} | session.extra
