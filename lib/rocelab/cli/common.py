"""What the commands share."""

from __future__ import annotations

from typing import Annotated

import typer
from rich.console import Console

EXIT_FAILED, EXIT_BAD_INPUT, EXIT_MACHINE, EXIT_INTERRUPTED = 1, 2, 3, 130

LabArgument = Annotated[
    str, typer.Argument(metavar="LAB", help="A lab file, a folder with lab.yml, or a shipped lab's name.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Change the lab, as in config.ecn.kmin=200KB. Repeatable."),
]


def console(stderr: bool = False) -> Console:
    """Text from users is never read as markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)
