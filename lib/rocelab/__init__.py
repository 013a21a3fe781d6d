"""A packet-level emulation lab for RoCE fabrics.

The names below are the public API. The modules inside the package are not, and may change.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rocelab.api import Lab, load_lab, render, run
    from rocelab.errors import InputError, MachineError, RocelabError
    from rocelab.progress import Progress
    from rocelab.result import Result

__all__ = [
    "InputError",
    "Lab",
    "MachineError",
    "Progress",
    "Result",
    "RocelabError",
    "load_lab",
    "render",
    "run",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that small commands start quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'rocelab' has no attribute {name!r}")
        module = "errors" if name.endswith("Error") else {"Progress": "progress", "Result": "result"}.get(name, "api")
        return getattr(importlib.import_module(f"rocelab.{module}"), name)
