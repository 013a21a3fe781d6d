"""What the published experiments measure, and how a figure is judged."""

import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import rocelab
from validation.common import Keys, lab_of, sim

TOLERANCE = 0.2
ENDLESS = "1GB"  # outlasts every window
_FCS_BYTES, _GAP_BYTES, _LARGEST_ANSWER_BYTES = 4, 20, 100


class Window(NamedTuple):
    """The part of a run that counts: the papers' runs are so long that their start does not."""

    start_ms: int
    end_ms: int

    @property
    def length_s(self) -> float:
        return (self.end_ms - self.start_ms) / 1000

    def __str__(self) -> str:
        return f"{self.start_ms} to {self.end_ms} ms"


def near(ours: float, theirs: float) -> bool:
    return abs(ours / theirs - 1) <= TOLERANCE


def at_both_ends(window: Window, **keys: Any) -> tuple[rocelab.Result, rocelab.Result]:
    """Runs are reproducible, so the shorter one is the start of the longer."""
    return sim(**keys, time_limit=f"{window.start_ms}ms"), sim(**keys, time_limit=f"{window.end_ms}ms")


def goodputs_gbps(window: Window, **keys: Any) -> list[float]:
    before, after = at_both_ends(window, **keys)
    return [
        (late["delivered_bytes"] - early["delivered_bytes"]) * 8 / window.length_s / 1e9
        for early, late in zip(before["flows"], after["flows"], strict=True)
    ]


def ports(result: rocelab.Result, node: str, peer: str = "") -> list[Keys]:
    """Those whose two ends' names begin so."""
    return [
        port
        for name, each in result["nodes"].items()
        for port in each["ports"].values()
        if name.startswith(node) and port["peer"].startswith(peer)
    ]


def xoffs(result: rocelab.Result, node: str, peer: str = "") -> int:
    return sum(sum(port["xoff_sent"]) for port in ports(result, node, peer))


def paused_us(port: Keys) -> float:
    return sum(queue["paused_us"] for queue in port["queues"].values())


def _data_frames(path: Path) -> Iterator[tuple[int, int]]:
    """Time in nanoseconds and length, from a capture with 14 bytes of each frame."""
    for time_s, time_ns, _, length_bytes in struct.iter_unpack("<IIII14x", path.read_bytes()[24:]):
        if length_bytes > _LARGEST_ANSWER_BYTES:
            yield time_s * 10**9 + time_ns, length_bytes + _FCS_BYTES


def bottleneck(window: Window, receiver: str, **keys: Any) -> tuple[float, list[int]]:
    """For an incast on one switch: the wire's rate in Gb/s, and the queue's bytes at each departure, sorted."""
    changes = []
    with tempfile.TemporaryDirectory() as folder:
        rocelab.run(lab_of(**keys, time_limit=f"{window.end_ms}ms"), sim=True, baseline=False, pcap=folder, snaplen=14)
        for path in Path(folder).glob("*.pcap"):
            sign = -1 if receiver in path.name.split("-") else 1
            changes += [(time_ns, sign * size_bytes) for time_ns, size_bytes in _data_frames(path)]
    held_bytes, wire_bytes, depths_bytes = 0, 0, []
    for time_ns, change_bytes in sorted(changes):
        held_bytes += change_bytes
        if change_bytes < 0 and time_ns >= window.start_ms * 10**6:
            wire_bytes += _GAP_BYTES - change_bytes
            depths_bytes.append(held_bytes)
    return wire_bytes * 8 / window.length_s / 1e9, sorted(depths_bytes)
