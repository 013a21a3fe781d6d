"""The command's entry point, and its exit statuses."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from rocelab.cli import deploy, lifecycle, monitoring, planning, review, run, searching, starting
from rocelab.cli.common import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_MACHINE, console
from rocelab.errors import InputError, MachineError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 fine, 1 what was tested failed, 2 bad input, 3 this machine cannot do it.",
)
app.command()(starting.init)
app.command("list")(starting.list_shipped)
app.command()(starting.schema)
app.command()(run.run)
app.command()(run.render)
app.command()(review.check)
app.command()(review.rehearse)
app.command()(planning.describe)
app.command()(planning.compare)
app.command()(searching.sweep)
app.command()(searching.tune)
app.command("import")(planning.import_trace)
app.command()(deploy.pull)
app.command()(deploy.push)
app.command()(lifecycle.up)
app.command()(lifecycle.down)
app.command()(lifecycle.status)
app.command()(lifecycle.connect)
app.command("exec", context_settings={"ignore_unknown_options": True})(lifecycle.execute)
app.command()(lifecycle.capture)
app.command()(monitoring.top)
app.command()(monitoring.metrics)
app.command()(lifecycle.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rocelab {version('rocelab')}")
        raise typer.Exit


@app.callback()
def rocelab(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A RoCE fabric lab whose switches enforce their config_db.json."""


@app.command()
def setup() -> None:
    """Fetch FRR, OpenSSH and ping for live mode from the distribution, without root or a service."""
    from rocelab.runtime import packages

    if sys.platform != "linux":
        raise MachineError("these packages serve live mode only, which needs Linux; --sim works without them")
    if packages.missing_packages():
        packages.unpack(print)


@app.command()
def image(
    base: Annotated[str, typer.Option(metavar="IMAGE", help="A Debian or Ubuntu image.")] = "debian:12-slim",
    bootstrap: Annotated[bool, typer.Option("--bootstrap", help="Make the base with mmdebstrap: no registry.")] = False,
) -> None:
    """Build the container image for --runtime containerlab."""
    from pathlib import Path

    from rocelab.daemon.shell import agent, dispatch
    from rocelab.runtime import containerlab

    containerlab.build_image(Path(agent.__file__), dispatch.ALL_COMMANDS, None if bootstrap else base, print)


def main() -> None:
    for command in app.registered_commands:  # or the list of commands cuts each sentence short
        command.short_help = (command.callback.__doc__ or "").partition("\n")[0]
    try:
        app()
    except (InputError, MachineError) as error:
        for message in error.args:
            console(stderr=True).print(f"error: {message}", soft_wrap=True)
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_MACHINE)
    except MemoryError:
        console(stderr=True).print("error: out of memory; use a smaller fabric or workload")
        sys.exit(EXIT_MACHINE)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
