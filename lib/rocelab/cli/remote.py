"""rocelab pull and rocelab push."""

from __future__ import annotations

import typer

app = typer.Typer()
