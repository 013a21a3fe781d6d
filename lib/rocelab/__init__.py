"""A packet-level emulation lab for RoCE fabrics.

The names below are the public API. The modules inside the package are not, and may change.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rocelab.api import Lab, load_lab, render, run, up
    from rocelab.deploy import Push, pull, push
    from rocelab.errors import InputError, MachineError, RocelabError
    from rocelab.operate import down, execute, status
    from rocelab.packets import Arrival, Exchange, Stream, send
    from rocelab.planning import Figures, ImportedTrace, compare, describe, import_trace
    from rocelab.progress import Progress
    from rocelab.result import Result
    from rocelab.review import Check, Rehearsal, check, rehearse
    from rocelab.searching import Sweep, Tuning, sweep, tune

__all__ = [
    "Arrival",
    "Check",
    "Exchange",
    "Figures",
    "ImportedTrace",
    "InputError",
    "Lab",
    "MachineError",
    "Progress",
    "Push",
    "Rehearsal",
    "Result",
    "RocelabError",
    "Stream",
    "Sweep",
    "Tuning",
    "check",
    "compare",
    "describe",
    "down",
    "execute",
    "import_trace",
    "load_lab",
    "pull",
    "push",
    "rehearse",
    "render",
    "run",
    "send",
    "status",
    "sweep",
    "tune",
    "up",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, lightest module first, so that small commands start quickly."""
        for module in (
            ("errors", "progress", "result", "operate", "api", "review", "planning", "searching", "deploy", "packets")
            if name in __all__
            else ()
        ):
            found = getattr(importlib.import_module(f"rocelab.{module}"), name, None)
            if getattr(found, "__module__", None) == f"rocelab.{module}":
                return found
        raise AttributeError(f"module 'rocelab' has no attribute {name!r}")
