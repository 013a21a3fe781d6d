"""rocelab describe, compare and import."""

from __future__ import annotations

import json
import math
import sys
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

import rocelab
from rocelab.cli.common import Asic, ConfigDb, LabArgument, Settings, console, with_asic, with_config_db
from rocelab.cli.vary import parse_vary

_Json = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


def describe(
    lab: Annotated[str, typer.Argument(metavar="LAB-OR-TOPOLOGY", help="A lab, or a topology's file or shipped name.")],
    settings: Settings = None,
    asic: Asic = None,
    config_db: ConfigDb = None,
    as_json: _Json = False,
) -> None:
    """Count switches and cables, say whether the hosts reach each other, and work out bisection and diameter."""
    from rocelab.cli.watching import watching

    with watching(console(stderr=True)) as watcher:
        found = rocelab.describe(lab, settings=with_config_db(with_asic(settings, asic), config_db), progress=watcher)
    if as_json:
        sys.stdout.write(found.to_json())
    else:
        from rocelab.report.planning import show_description

        show_description(console(), found.data)


def compare(
    lab: LabArgument,
    topologies: Annotated[
        list[str] | None, typer.Option("--topology", metavar="FILE,...", help="Files or shipped names. Repeatable.")
    ] = None,
    configs: Annotated[
        list[str] | None, typer.Option("--config", metavar="FILE,...", help="The same for configs.")
    ] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="PATH=A,B,...", help="Values of any setting, as for --set. Repeatable.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Run each on so many seeds.")] = 1,
    settings: Settings = None,
    as_json: _Json = False,
) -> None:
    """Run one workload in sim on every combination of these fabrics, configs and values, side by side."""
    from rocelab.cli.watching import watching
    from rocelab.planning import MAX_VARIANTS
    from rocelab.report.planning import show_comparison

    axes = []
    for key, texts in (("topology", topologies), ("config", configs)):
        names = [name.strip() for text in texts or () for name in text.split(",")]
        stems = [Path(name).stem for name in names]
        labels = stems if len(set(stems)) == len(stems) else names
        axes += (
            [
                [
                    (label, f"{key}={json.dumps(name, ensure_ascii=False)}")
                    for label, name in zip(labels, names, strict=True)
                ]
            ]
            if names
            else []
        )
    for text in vary or ():
        path, values = parse_vary(text)
        key = path.rpartition(".")[2]
        axes.append([(f"{key}={v}" if v[:1].isdigit() or len(v) < 4 else v, f"{path}={v}") for v in values])
    if not axes or math.prod(map(len, axes)) > MAX_VARIANTS:
        raise rocelab.InputError(f"give --topology, --config or --vary, for up to {MAX_VARIANTS} combinations")
    variants = {", ".join(label for label, _ in each): [text for _, text in each] for each in product(*axes)}
    if len(variants) < math.prod(map(len, axes)):
        raise rocelab.InputError("a value is given twice; keep one")
    with watching(console(stderr=True)) as watcher:
        found = rocelab.compare(lab, variants, settings=settings or (), seeds=seeds, progress=watcher)
    if as_json:
        sys.stdout.write(found.to_json())
    else:
        show_comparison(console(), found.data)


def import_trace(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="One job's trace: one rank's, or all of them.")
    ],
    topology: Annotated[
        str | None, typer.Option(metavar="FILE", help="Put the job on this file's or shipped fabric.")
    ] = None,
    budget: Annotated[str, typer.Option(metavar="SIZE", help="Scale down what would move more than this.")] = "20GB",
    first: Annotated[int | None, typer.Option(metavar="N", help="Keep only so many of each rank's calls.")] = None,
    form: Annotated[str | None, typer.Option("--format", help="nccl-tests, nccl-log, pytorch or chakra.")] = None,
    kind: Annotated[str | None, typer.Option(help="The collective, where old nccl-tests output does not say.")] = None,
    ranks: Annotated[
        int | None, typer.Option(metavar="N", help="The job's size, where the trace does not say.")
    ] = None,
) -> None:
    """Print nccl-tests output, an NCCL debug log, or a PyTorch profiler or Chakra trace as a lab with its workload."""
    from rocelab.report.terminal import printable

    made = rocelab.import_trace(
        *files, topology=topology, format=form, kind=kind, ranks=ranks, first=first, budget=budget
    )
    sys.stdout.write(made.text)
    for line in (made.summary, *(f"Note: {note}" for note in made.notes)):
        console(stderr=True).print(printable(line), soft_wrap=True)
