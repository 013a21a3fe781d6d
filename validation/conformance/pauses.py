"""Conformance: which pause frames a switch obeys, and which it sends."""

import time
from collections.abc import Callable

from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.layers.l2 import Ether
from scapy.packet import Packet

from rocelab import Stream
from validation.common import Row
from validation.conformance.bed import START_US, A, B, Bed, packets_in, port_of
from validation.conformance.frames import (
    DSCP_OF,
    FRAME_BYTES,
    LARGE_FRAME_BYTES,
    LINE_MBPS,
    LOSSLESS,
    LOSSY,
    MAX_QUANTA,
    PAUSE_MAC,
    block,
    data,
    line_share,
    pfc,
    storm,
    time_text,
)
from validation.conformance.limits import lossless_limits

TRAFFIC_US, STORM_US = 6000, 6100  # half the line for that long is more than the whole buffer
FULL_RATE = 0.999
WAIT_S = 30


def _halves(bed: Bed, stormed: tuple[int, ...]) -> list[Stream]:
    others = [priority for priority in DSCP_OF if priority not in stormed]
    return [
        bed.traffic(A, B, half, for_us=TRAFFIC_US, rate_mbps=LINE_MBPS // 2, frame_bytes=LARGE_FRAME_BYTES)
        for half in (stormed, others)
    ]


def pause_lossless(bed: Bed) -> Row:
    bed.configure()
    shared_bytes = lossless_limits(bed.config_db()).shared_bytes
    leaked = held_back = lost = most_bytes = 0
    for stormed in ((3,), (4,), LOSSLESS):
        paused, others = _halves(bed, stormed)
        outcome = bed.send(*block(B, stormed, STORM_US), paused, others)
        during = [each.priority in stormed for each in outcome.seen if each.time_us < STORM_US]
        leaked += during.count(True)
        held_back += packets_in(others) - during.count(False)
        lost += packets_in(paused, others) - len(outcome.seen)
        most_bytes = max(most_bytes, sum(outcome.port(B)["queues"][str(each)]["peak_bytes"] for each in stormed))
    return Row(
        "Pause lossless",
        "Only the stormed priorities stop; the sender gets out less than the shared buffer; all flows afterwards",
        f"{leaked} paused packets arrive, {held_back} others do not; {most_bytes / 1e6:.2f} of "
        f"{shared_bytes / 1e6:.2f} MB; {lost} missing afterwards",
        leaked == held_back == lost == 0 and most_bytes < shared_bytes,
        "Storms on 3, on 4 and on both",
    )


def pause_lossy(bed: Bed) -> Row:
    bed.configure()
    streams = _halves(bed, LOSSY)
    outcome = bed.send(*block(B, LOSSY, STORM_US), *streams)
    arrived, sent = sum(each.time_us < STORM_US for each in outcome.seen), packets_in(*streams)
    return Row("Pause lossy", "No loss", f"{arrived:,} of {sent:,} arrive during the storm", arrived == sent)


def _ignored(bed: Bed, case: str, rule: str, frame: Packet) -> Row:
    bed.configure()
    stream = Stream(A, [data(bed.lab.address(B), dscp) for dscp in range(64)], time_text(START_US), count=80)
    outcome = bed.send(storm(B, frame, STORM_US), stream)
    share = line_share(outcome.seen, FRAME_BYTES)
    return Row(
        case,
        rule,
        f"{len(outcome.seen):,} of {packets_in(stream):,} arrive, at {share:.1%} of line rate",
        len(outcome.seen) == packets_in(stream) and share >= FULL_RATE and outcome.seen[-1].time_us < STORM_US,
        "All 64 DSCPs",
    )


def global_pause(bed: Bed) -> Row:
    frame = Ether(dst=PAUSE_MAC) / MACControlPause(pause_time=MAX_QUANTA)
    return _ignored(bed, "Global pause", "No loss, full rate", frame)


def empty_enable_vector(bed: Bed) -> Row:
    return _ignored(bed, "Empty enable vector", "Ignored", pfc(range(8), enabled=False))


def _wait_for(condition: Callable[[], bool]) -> None:
    """The case judges what it finds afterwards, so running out of time is no error."""
    deadline_s = time.monotonic() + WAIT_S
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(0.05)


def zero_source_mac(bed: Bed) -> Row:
    count, zero_mac = 20, "00:00:00:00:00:00"
    # One pause then lasts 168 s of the wall clock, and holds from the moment it is counted.
    bed.configure(pace="5us", chip={"pause_reaction": 0})
    ether = Ether(src="02:00:00:00:00:01", dst=bed.switch_mac(A))

    def pauses() -> int:
        return int(bed.cells("show pfc counters", port_of(B))[3])

    def left(queue: int) -> int:
        return int(bed.cells(f"show queue counters {port_of(B)}", port_of(B), f"UC{queue}")[0])

    pauses_before, lossy_before, lossless_before = pauses(), left(0), left(3)
    bed.send_raw(B, [pfc([3], src=zero_mac)] * 3)
    _wait_for(lambda: pauses() > pauses_before)
    # The lossy packets go last: once they have left, the lossless ones have had their chance.
    packets = [ether / data(bed.lab.address(B), DSCP_OF[priority]) for priority in (3, 0) for _ in range(count)]
    for packet in packets:
        packet.payload.src = bed.lab.address(A)
    bed.send_raw(A, packets)
    _wait_for(lambda: left(0) - lossy_before == count)
    lossy, during = left(0) - lossy_before, left(3) - lossless_before
    bed.send_raw(B, [pfc([3], 0, src=zero_mac)])
    _wait_for(lambda: left(3) - lossless_before == count)
    after = left(3) - lossless_before
    return Row(
        "Zero source MAC",
        "Still pauses",
        f"{during} of {count} leave while paused, {after} after the resume",
        (lossy, during, after) == (count, 0, count),
        "From a raw socket in the host, on a slowed clock",
    )


def valid_frames(bed: Bed) -> Row:
    bed.configure()
    own_mac = bed.switch_mac(A)
    captured = bed.capture(A, *block(B, LOSSLESS, 2000), bed.traffic(A, B, LOSSLESS, count=1000))
    pauses = [frame for frame in captured if frame.type == 0x8808]
    valid = [
        frame
        for frame in pauses
        if (frame.dst, frame.src) == (PAUSE_MAC, own_mac)
        and MACControlClassBasedFlowControl in frame
        and any(getattr(frame, f"c{priority}_enabled") for priority in range(8))
    ]
    return Row(
        "Valid frames",
        "PFC frames have the right destination, the switch's own source and a non-zero vector",
        f"{len(valid)} of {len(pauses)} captured at the sender do",
        0 < len(valid) == len(pauses),
    )


CASES = (pause_lossless, pause_lossy, global_pause, empty_enable_vector, zero_source_mac, valid_frames)
