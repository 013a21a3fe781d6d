"""rocelab sweep and rocelab tune."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import rocelab
from rocelab.cli.common import EXIT_FAILED, EXIT_INTERRUPTED, Asic, LabArgument, Settings, console, with_asic
from rocelab.cli.vary import parse_vary

_Jobs = Annotated[int | None, typer.Option(metavar="N", help="Runs at once; else one for each core.")]
_Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]


def sweep(
    lab: LabArgument,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="PATH=A,B,...", help="Values of any setting, as for --set. Repeatable.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Run each combination on so many seeds.")] = 1,
    baseline: Annotated[bool, typer.Option("--baseline", help="Also run each entry alone, for its slowdown.")] = False,
    jobs: _Jobs = None,
    scheduler: _Scheduler = None,
    asic: Asic = None,
    settings: Settings = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For results, and to resume; results/<lab>/sweep by default.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print sweep.json and nothing else.")] = False,
) -> None:
    """Run a grid of settings and seeds in sim, and write CSV and a plot. Exit 1 if a trial failed."""
    from rocelab.cli.watching import watching
    from rocelab.report.searching import show_sweep

    axes: dict[str, list[str]] = {}
    for path, values in map(parse_vary, vary or ()):
        if path in axes:
            raise rocelab.InputError(f"--vary {path}: is given twice; put all its values in one")
        axes[path] = values
    with watching(console(stderr=True)) as watcher:
        found = rocelab.sweep(
            lab,
            axes,
            settings=with_asic(settings, asic),
            seeds=seeds,
            baseline=baseline,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            progress=watcher,
        )
    if as_json:
        sys.stdout.write(found.to_json())
    else:
        show_sweep(console(), found.data)
        console().print(f"\nWrote trials.csv, points.csv, sweep.json and sweep.html to {found.folder}", soft_wrap=True)
    if found.interrupted:
        console(stderr=True).print("Interrupted; the same command goes on from here.")
    if not found.passed:
        raise typer.Exit(EXIT_INTERRUPTED if found.interrupted else EXIT_FAILED)


def tune(
    lab: LabArgument,
    only: Annotated[str, typer.Option(metavar="GROUPS", help="The settings to search.")] = "ecn,buffer,dcqcn",
    trials: Annotated[int, typer.Option(metavar="N", help="Settings to try.")] = 40,
    seeds: Annotated[int, typer.Option(metavar="N", help="Seeds for each of them.")] = 3,
    confirm: Annotated[int, typer.Option(metavar="N", help="Fresh seeds on which the winner must hold.")] = 8,
    jobs: _Jobs = None,
    scheduler: _Scheduler = None,
    asic: Asic = None,
    settings: Settings = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the change and the report; results/<lab>/tune by default.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print tuning.json and nothing else.")] = False,
) -> None:
    """Search ECN, buffer and DCQCN settings for the least job time. Exit 1 without a confirmed gain."""
    from rocelab.cli.watching import watching
    from rocelab.lab.files import check_writable
    from rocelab.report.searching import show_tuning

    texts = with_asic(settings, asic)
    if out is not None:
        check_writable(out)
    with watching(console(stderr=True)) as watcher:
        found = rocelab.tune(
            lab,
            settings=texts,
            only=only,
            trials=trials,
            seeds=seeds,
            confirm=confirm,
            jobs=jobs,
            scheduler=scheduler,
            progress=watcher,
        )
    if as_json:
        sys.stdout.write(found.to_json())
    else:
        show_tuning(console(), found.data)
    folder = out or Path("results", found.data["lab"], "tune")
    written = found.save(folder)
    if not as_json:
        console().print(f"\nWrote {', '.join(path.name for path in written)} to {folder}", soft_wrap=True)
    if not found.passed:
        raise typer.Exit(EXIT_FAILED)
    if not as_json:
        command = ["rocelab", "rehearse", lab, "--change", str(written[0]), *(f"--set={text}" for text in texts)]
        console().print(f"Next: {shlex.join(command)}", soft_wrap=True)
