"""Conformance: where a buffer pauses, resumes and drops."""

from validation.common import Row
from validation.conformance.bed import DEAF_NIC, HOSTS, NIC, START_US, SWITCH, A, B, Bed, C, D, Outcome
from validation.conformance.frames import LINE_MBPS, LOSSLESS, block, time_text
from validation.conformance.limits import CHARGE_BYTES, lossless_limits, lossy_limits

MARGIN_PACKETS = 2
STEP_US = 2000


def _fill(bed: Bed, priority: int, count: int) -> Outcome:
    return bed.send(*block(B, [priority], STEP_US), bed.traffic(A, B, [priority], count=count))


def headroom(bed: Bed) -> Row:
    bed.configure()
    limits = lossless_limits(bed.config_db())
    headroom_us = limits.headroom_bytes * 8 / LINE_MBPS
    short_us, long_us = headroom_us / 2, headroom_us * 2
    drops = []
    for delay_us in (short_us, long_us):
        bed.configure(nic=NIC | {"pause_reaction": time_text(delay_us)})
        drops.append(_fill(bed, 3, 2 * limits.packets()).drops("ingress"))
    return Row(
        "Headroom",
        "No ingress drops if the sender reacts soon, some if late",
        f"{drops[0]} drops at {short_us:.0f} us, {drops[1]} at {long_us:.0f} us",
        drops[0] == 0 < drops[1],
        "Half and twice the time that fills the headroom",
    )


def xoff_limit(bed: Bed) -> Row:
    bed.configure(nic=DEAF_NIC)
    limits = lossless_limits(bed.config_db())
    pause_at = limits.packets()
    drop_at = pause_at + limits.headroom_bytes // CHARGE_BYTES
    counts = [edge + margin for edge in (pause_at, drop_at) for margin in (-MARGIN_PACKETS, MARGIN_PACKETS)]
    outcomes = [_fill(bed, 3, count) for count in counts]
    found = [(each.xoffs() > 0, each.drops("ingress") > 0) for each in outcomes]
    egress_drops = sum(each.drops("egress") for each in outcomes)
    words = [("PFC" if paused else "no PFC") + (" and drops" if dropped else "") for paused, dropped in found]
    return Row(
        "XOFF limit",
        f"PFC only past the limit ({pause_at} packets), ingress drops only past headroom ({drop_at}), none at egress",
        "; ".join(f"{count}: {word}" for count, word in zip(counts, words, strict=True))
        + f"; {egress_drops} at egress",
        found == [(False, False), (True, False), (True, False), (True, True)] and egress_drops == 0,
    )


def xon_limit(bed: Bed) -> Row:
    bed.configure(nic=DEAF_NIC)
    limits = lossless_limits(bed.config_db())
    resume_at = limits.packets(less_bytes=limits.xon_offset_bytes)
    levels = [limits.packets() + MARGIN_PACKETS, resume_at + MARGIN_PACKETS, resume_at - MARGIN_PACKETS, 0]
    streams = []
    for step, host in enumerate((B, C, D)):
        streams += block(host, [3], (step + 1) * STEP_US)
        streams.append(bed.traffic(A, host, [3], count=levels[step] - levels[step + 1]))
    captured = bed.capture(A, *streams)
    first = next(frame for frame in captured if frame.type == 0x0800)
    xoffs, xons = [0] * 4, [0] * 4
    for frame in (frame for frame in captured if frame.type == 0x8808):
        step = int(((float(frame.time) - float(first.time)) * 1e6 + START_US) // STEP_US)
        (xoffs if frame.c3_pause_time else xons)[step] += 1
    return Row(
        "XON limit",
        f"Pauses go on inside the hysteresis, and stop below it ({resume_at} packets)",
        "; ".join(f"{levels[step]} held: {xoffs[step]} XOFF, {xons[step]} XON" for step in range(3)),
        all(xoffs[:2]) and not any(xoffs[2:]) and xons == [0, 0, 1, 0],
        "Three blocked ports, released in turn",
    )


def headroom_pool(bed: Bed) -> Row:
    bed.configure(nic=DEAF_NIC, buffer={"shared_headroom": "400KB"})  # about half of what the groups may ask for
    limits = lossless_limits(bed.config_db())
    groups = [(host, priority) for host in HOSTS if host != B for priority in LOSSLESS]
    room, turn_us = limits.headroom_pool_bytes // CHARGE_BYTES, 200

    def push(excess: int) -> Outcome:
        streams, others_bytes = block(B, LOSSLESS, (len(groups) + 1) * turn_us), 0
        for turn, (host, priority) in enumerate(groups):
            fitting = limits.packets(others_bytes)
            others_bytes += fitting * CHARGE_BYTES - limits.reserved_bytes
            count = fitting + (excess + turn) // len(groups)
            streams.append(bed.traffic(host, B, [priority], count=count, at_us=START_US + turn * turn_us))
        return bed.send(*streams)

    margin = len(groups)  # each group's limit is known to a packet
    under, over = push(room - margin), push(room + margin)
    paused = sum(under.port(host)["xoff_sent"][priority] > 0 for host, priority in groups)
    used_bytes = over.measured["nodes"][SWITCH]["pools"]["ingress_lossless_pool"]["peak_headroom_bytes"]
    return Row(
        "Headroom pool",
        f"No drop until the pool ({room} packets) is used up",
        f"{room - margin} past XOFF: {under.drops()} drops; {room + margin}: {over.drops()}, "
        f"with {used_bytes // CHARGE_BYTES} in the pool",
        paused == len(groups) and under.drops() == 0 < over.drops("ingress") and used_bytes // CHARGE_BYTES == room,
        f"{paused} groups paused",
    )


def lossy_queue(bed: Bed) -> Row:
    bed.configure()
    limit = lossy_limits(bed.config_db()).packets()
    with bed.blockable(B):
        under, over = (_fill(bed, 0, limit + margin) for margin in (-MARGIN_PACKETS, MARGIN_PACKETS))
    xoffs = under.xoffs() + over.xoffs()
    return Row(
        "Lossy queue",
        f"No PFC; drops start at the dynamic limit ({limit:,} packets)",
        f"{xoffs} XOFF; {limit - MARGIN_PACKETS:,}: {under.drops()} drops; {limit + MARGIN_PACKETS:,}: {over.drops()}",
        xoffs == under.drops() == 0 < over.drops("egress"),
        "The port is blocked by asymmetric PFC, not through SAI",
    )


CASES = (headroom, xoff_limit, xon_limit, headroom_pool, lossy_queue)
