"""Samples a run over time, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rocelab.engine._core import Engine
from rocelab.engine.records import Snapshot
from rocelab.workload.driver import Loaded

MAX_SAMPLES = 200
MAX_OWN_LANES = 512
_STEPS = 128  # a sample is due when the time or the work has grown by one part in this many
_LEAST_STEP_PS = 10**6
_LEAST_STEP_EVENTS = 256


@dataclass(frozen=True)
class Lane:
    """The flows of a workload entry from one host to another; in a large run, to all others."""

    workload: str
    source: str
    target: str | None


class Recorder:
    """Spaces its samples by time and by work, so that a burst after seconds of waiting gets its share."""

    def __init__(self, engine: Engine, loaded: Sequence[Loaded]) -> None:
        self.engine = engine
        self.samples: list[Snapshot] = []
        self.events: list[int] = []
        flows = [(entry.workload.name, flow) for entry in loaded for flow in entry.flows]
        by_pair = len({(name, flow.source, flow.target) for name, flow in flows}) <= MAX_OWN_LANES
        numbers: dict[tuple[str, str, str | None], int] = {}
        keys = ((flow.number, (name, flow.source, flow.target if by_pair else None)) for name, flow in flows)
        engine.sample_with(self.sample, [(flow, numbers.setdefault(key, len(numbers))) for flow, key in keys])
        self.lanes = [Lane(*key) for key in numbers]
        self.least_step_events = max(_LEAST_STEP_EVENTS, 8 * len(flows))  # since a snapshot visits each

    def sample(self, events: int, next_ps: int) -> tuple[int, int]:
        now_ps = self.engine.now_ps()
        step_ps = max(now_ps // _STEPS, _LEAST_STEP_PS)
        self.keep(events, now_ps)
        if next_ps - now_ps > step_ps:  # both ends of a silence
            self.keep(events, next_ps)
        return events + max(events // _STEPS, self.least_step_events), next_ps + step_ps

    def finish(self) -> list[Snapshot]:
        """The samples, in order of time, the last of them at the run's end."""
        self.keep(self.events[-1] + 1 if self.events else 0, self.engine.now_ps())
        return self.samples

    def keep(self, events: int, at_ps: int) -> None:
        samples, counts = self.samples, self.events
        if samples and samples[-1].time_ps == at_ps:
            del samples[-1], counts[-1]
        samples.append(self.engine.snapshot(at_ps, len(self.lanes)))
        counts.append(events)
        if len(samples) > MAX_SAMPLES:
            gaps = [
                (samples[n + 2].time_ps - samples[n].time_ps) * events + (counts[n + 2] - counts[n]) * at_ps
                for n in range(len(samples) - 2)
            ]
            least_missed = gaps.index(min(gaps)) + 1
            del samples[least_missed], counts[least_missed]
