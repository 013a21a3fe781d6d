"""result.json, in memory."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rocelab.errors import InputError, suggest

if TYPE_CHECKING:
    from rocelab.report.page.model import Page

FORMAT = 1
OUTCOMES = ("finished", "qp_failed", "unreachable", "deadlocked", "out_of_time", "interrupted")


def look_up(data: Any, path: str) -> Any:
    """Follow a dotted path, in any letter case. Raises KeyError with the fix."""
    steps = path.split(".")
    for depth, step in enumerate(steps):
        if isinstance(data, list) and step.isdecimal() and len(step) < 10 and int(step) < len(data):
            data = data[int(step)]
            continue
        keys = list(data) if isinstance(data, dict) else []
        key = step if step in keys else next((key for key in keys if key.lower() == step.lower()), None)
        if key is None:
            fix = f"it is a list of {len(data)}, counted from 0" if isinstance(data, list) else suggest(step, keys)
            raise KeyError(f"{'.'.join(steps[:depth]) or 'the result'} has no {step!r}; {fix}")
        data = data[key]
    return data


def _replace(path: str | os.PathLike[str], text: str) -> None:
    partial = Path(f"{os.fspath(path)}.{os.getpid()}.partial")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@dataclass(frozen=True, repr=False)
class Findings:
    """What a command prints with `--json`. Index it with a dotted path."""

    data: dict[str, Any]

    def __getitem__(self, path: str) -> Any:
        return look_up(self.data, path)

    def to_json(self) -> str:
        return json.dumps(self.data, indent=1) + "\n"


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """What a run measured. Index it with the paths that `expect:` takes: `result["totals.drops"]`."""

    _page: Page | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<Result of {self.data['lab']}: {self.outcome}, digest {self.digest[:12]}>"

    @property
    def outcome(self) -> str:
        """finished, qp_failed, unreachable, deadlocked, out_of_time or interrupted."""
        return str(self.data["outcome"])

    @property
    def digest(self) -> str:
        return str(self.data["digest"])

    @property
    def passed(self) -> bool:
        """Whether every expectation held."""
        return bool(self.data["passed"])

    @property
    def summary(self) -> str:
        return str(self.data["summary"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file is replaced whole or not at all."""
        _replace(path, self.to_json())

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the run as one HTML file that opens offline. Only a result that `run` returned can."""
        from rocelab.report.page.html import page_html

        if self._page is None:
            raise InputError("result.json holds no time series to draw; run the lab again for a report")
        _replace(path, page_html(self._page))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Result:
        try:
            data = json.loads(Path(path).read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: cannot read it as a result: {error}") from None
        if not isinstance(data, dict) or "digest" not in data:
            raise InputError(f"{path}: is not a rocelab result")
        if data.get("format") != FORMAT:
            raise InputError(f"{path}: has format {data.get('format')}, and this rocelab reads {FORMAT}; upgrade it")
        return cls(data)
