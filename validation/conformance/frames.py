"""The frames that the conformance cases send, and what they read from those that arrive."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet

from rocelab import Stream

LINE_MBPS = 40_000
FRAME_BYTES = 1000  # with the FCS, as the buffer counts it
LARGE_FRAME_BYTES = 4096  # where a case must outlast the buffer
GAP_BYTES = 20
PAUSE_MAC = "01:80:c2:00:00:01"
MAX_QUANTA = 65_535
# A 64-byte frame at 1 Mb/s comes every 672 us, and its pause lasts 839 us.
STORM_RATE, STORM_PERIOD_US = "1M", 672

LOSSLESS, LOSSY = (3, 4), (0, 1, 2, 5, 6)
DSCP_OF = {0: 8, 1: 1, 2: 5, 3: 3, 4: 4, 5: 46, 6: 48}
CLASS_OF = dict.fromkeys(range(64), 1) | {dscp: priority for priority, dscp in DSCP_OF.items()}
"""SONiC's stock map."""


class Seen(NamedTuple):
    source: str
    target: str
    priority: int
    marked: bool
    time_us: float


def time_text(time_us: float) -> str:
    return f"{round(time_us * 1000)}ns"


def wire_us(frame_bytes: int, rate_mbps: float = LINE_MBPS) -> float:
    return (frame_bytes + GAP_BYTES) * 8 / rate_mbps


def data(address: str, dscp: int, frame_bytes: int = FRAME_BYTES) -> Packet:
    """ECN-capable UDP."""
    return IP(dst=address, tos=dscp << 2 | 2) / UDP(sport=9, dport=9) / bytes(frame_bytes - 46)


def pfc(
    priorities: Iterable[int], quanta: int = MAX_QUANTA, *, enabled: bool = True, src: str = "02:00:00:00:00:01"
) -> Packet:
    fields: dict[str, Any] = {}
    for priority in priorities:
        fields |= {f"c{priority}_enabled": int(enabled), f"c{priority}_pause_time": quanta}
    return Ether(dst=PAUSE_MAC, src=src) / MACControlClassBasedFlowControl(**fields)


def storm(host: str, frame: Packet, for_us: float, at_us: float = 0) -> Stream:
    return Stream(host, frame, time_text(at_us), STORM_RATE, int(for_us // STORM_PERIOD_US) + 1)


def block(host: str, priorities: Sequence[int], for_us: float, at_us: float = 0) -> list[Stream]:
    """A storm that ends with a resume, so at a known time."""
    return [storm(host, pfc(priorities), for_us, at_us), Stream(host, pfc(priorities, 0), time_text(at_us + for_us))]


def line_share(seen: Sequence[Seen], frame_bytes: int) -> float:
    """The rate at which they arrived, over the link's."""
    if len(seen) < 2:
        return 0
    return (len(seen) - 1) * wire_us(frame_bytes) / (seen[-1].time_us - seen[0].time_us)
