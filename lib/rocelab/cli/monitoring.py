"""The commands that watch a lab that is up."""

from __future__ import annotations

import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from rocelab.cli.common import console
from rocelab.cli.lifecycle import AnyLab


def _end_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # a script's background job starts with SIGINT ignored
        signal.signal(number, signal.default_int_handler)


def top(
    lab: AnyLab = None,
    once: Annotated[bool, typer.Option("--once", help="Print one whole view and exit, as when piped.")] = False,
) -> None:
    """Show a lab's queues, pauses, marks and rates as they change. Best with `run --pace`; q quits."""
    from rocelab.monitoring.top import print_once, watch
    from rocelab.operate import name_of

    out = console()
    if once or not sys.stdout.isatty() or out.is_dumb_terminal:
        print_once(name_of(lab), out)
        return
    _end_on_signals()
    with suppress(KeyboardInterrupt):
        watch(name_of(lab), out)


def metrics(
    lab: AnyLab = None,
    listen: Annotated[str, typer.Option(metavar="[ADDRESS:]PORT", help="Port 0 takes a free one.")] = "127.0.0.1:9791",
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Print the Grafana dashboard and exit.")] = False,
) -> None:
    """Serve a lab's switch and NIC counters to Prometheus, until Ctrl-C."""
    if dashboard:
        from importlib.resources import files

        print(files("rocelab.monitoring").joinpath("grafana.json").read_text(encoding="utf-8"), end="")
        return
    from rocelab.monitoring.endpoint import parse_listen, serve
    from rocelab.operate import name_of

    address, port = parse_listen(listen)
    _end_on_signals()
    with suppress(KeyboardInterrupt):
        serve(name_of(lab), address, port, partial(print, file=sys.stderr))
