"""Zhu et al., Congestion Control for Large-Scale RDMA Deployments, SIGCOMM 2015."""

from collections.abc import Iterator
from statistics import median

from validation.common import Keys, Row, flow, sim
from validation.published.measures import ENDLESS, Window, bottleneck, goodputs_gbps, near

# The paper's deployed values. It gives no hyper-increase step, which stays at the default.
DCQCN: Keys = {
    "asic": "trident2",
    "chip": {"buffer": "12MB"},
    "mtu": 1500,
    "buffer": {"alpha": "1", "headroom": "22.4KB"},  # beta / 8
    "ecn": {"kmin": "5KB", "kmax": "200KB", "pmax": "1%"},
    "watchdog": "off",
    "nic": {
        "mtu": 1024,  # the largest of RoCE's that fits
        "min_time_between_cnps": 50,
        "rate_to_set_on_first_cnp": 40_000,  # the first CNP is a cut like any other
        "rate_reduce_monitor_period": 0,
        "clamp_tgt_rate": 1,
        "dce_tcp_g": 1020,  # g = 1/256
        "dce_tcp_rtt": 55,
        "rpg_time_reset": 55,
        "rpg_byte_reset": 10_000_000 // 64,
        "rpg_threshold": 5,
        "rpg_ai_rate": 40,
    },
}
PFC_ONLY: Keys = DCQCN | {"ecn": "off", "nic": {"mtu": 1024, "cc": "none"}}
# Its ToRs are our leaves, with host1-5 under T1 and host16-20 under T4.
TESTBED = {
    "kind": "fat-tree",
    "pods": 2,
    "leaves_per_pod": 2,
    "spines_per_pod": 2,
    "cores": 2,
    "hosts_per_leaf": 5,
    "speed": "40G",
}
RECEIVER = "host16"
PFC_WINDOW, DCQCN_WINDOW = Window(15, 25), Window(50, 70)  # once buffers have filled, and alpha has settled
SEEDS = 7
VICTIM_SEEDS = 25  # its rate takes a few values far apart, so the median of few draws jumps between them


def _runs_gbps(config: Keys, workload: list[Keys], seeds: int) -> list[list[float]]:
    window = PFC_WINDOW if config is PFC_ONLY else DCQCN_WINDOW
    return [
        goodputs_gbps(window, topology=TESTBED, config=config, workload=workload, seed=seed)
        for seed in range(1, seeds + 1)
    ]


def _shortened(window: Window, seeds: int) -> str:
    return f"Shortened to one transfer a sender, measured from {window}, on {seeds} hash draws"


def unfairness(seeds: int = SEEDS) -> Iterator[Row]:
    workload = [flow(host, RECEIVER, ENDLESS) for host in ("host1", "host6", "host11", "host17")]
    runs = _runs_gbps(PFC_ONLY, workload, seeds)
    h4, others = [run[3] for run in runs], [rate for run in runs for rate in run[:3]]
    yield Row(
        "DCQCN: unfairness, PFC only, H4's best",
        "20 Gb/s",
        f"{max(h4):.1f} Gb/s",
        near(max(h4), 20),
        f"Ours is goodput, of which 40G carries 37. {_shortened(PFC_WINDOW, seeds)}; the paper has 1,000 of 4 MB",
    )
    yield Row(
        "DCQCN: unfairness, PFC only, H4's worst",
        "Above the others' best",
        f"{min(h4):.1f} Gb/s; the others {min(others):.1f} to {max(others):.1f}",
        round(min(h4), 1) > round(max(others), 1),
        "PFC shares by ingress port, so a sender that is alone on an uplink ties with H4. Same runs",
    )
    runs = _runs_gbps(DCQCN, workload, seeds)
    medians = [median(rates) for rates in zip(*runs, strict=True)]
    yield Row(
        "DCQCN: unfairness, with DCQCN",
        "Equal shares, about 10 Gb/s",
        f"Medians of {', '.join(f'{rate:.1f}' for rate in medians)} Gb/s",
        all(near(rate, 10) for rate in medians),
        f"Goodput. {_shortened(DCQCN_WINDOW, seeds)}",
    )


def _victim_workload(extra: tuple[str, ...]) -> list[Keys]:
    senders = ("host1", "host2", "host3", "host4", *extra)
    return [flow("host5", "host6", ENDLESS), *(flow(host, RECEIVER, ENDLESS) for host in senders)]


def _victim_gbps(config: Keys, extra: tuple[str, ...], seeds: int) -> list[float]:
    return [run[0] for run in _runs_gbps(config, _victim_workload(extra), seeds)]


def _by_company(rates_gbps: list[float], extra: tuple[str, ...]) -> str:
    """The victim's median for each count of incast flows that the hash puts on its uplink."""
    groups: dict[int, list[float]] = {}
    for seed, rate_gbps in enumerate(rates_gbps, 1):
        result = sim(topology=TESTBED, config=PFC_ONLY, workload=_victim_workload(extra), seed=seed, time_limit="1us")
        own, *others = (each["path"][1:3] for each in result["flows"])
        groups.setdefault(others.count(own), []).append(rate_gbps)
    counts = sorted(groups)
    medians = " / ".join(f"{median(groups[count]):.1f}" for count in counts)
    return f"with {' / '.join(map(str, counts))} incast flows on its uplink it gets {medians} Gb/s"


def victim_flow(seeds: int = VICTIM_SEEDS) -> Iterator[Row]:
    extras = ((), ("host11", "host12"))
    for extra, theirs_gbps in zip(extras, (10, 4.5), strict=True):
        rates = _victim_gbps(PFC_ONLY, extra, seeds)
        yield Row(
            f"DCQCN: victim flow, PFC only, {4 + len(extra)}:1 incast",
            f"Median {theirs_gbps} Gb/s",
            f"Median {median(rates):.1f} Gb/s ({min(rates):.1f} to {max(rates):.1f})",
            near(median(rates), theirs_gbps),
            f"The hash decides: {_by_company(rates, extra)}. "
            "Its receiver's place (T2) and the top tier's wiring (two planes) are assumed, and are the likely source "
            f"of a difference. {_shortened(PFC_WINDOW, seeds)}; the paper has 250 of 250 MB",
        )
    runs = [_victim_gbps(DCQCN, extra, seeds) for extra in extras]
    before, after = map(median, runs)
    yield Row(
        "DCQCN: victim flow, with DCQCN",
        "Its share is 20 Gb/s, and two more senders do not move it",
        f"Median {before:.1f} Gb/s, then {after:.1f}",
        min(before, after) >= 20 and near(after, before),
        f"It gets what the incast leaves, so more once further senders slow that: {_by_company(runs[0], extras[0])}; "
        f"then {_by_company(runs[1], extras[1])}. {_shortened(DCQCN_WINDOW, seeds)}",
    )


def _incast(senders: int, config: Keys = DCQCN) -> tuple[float, list[int]]:
    topology = {"kind": "star", "hosts": senders + 1, "speed": "40G"}
    workload = [{"kind": "incast", "from": f"host2-{senders + 1}", "to": "host1", "size": ENDLESS}]
    return bottleneck(DCQCN_WINDOW, "host1", topology=topology, config=config, workload=workload)


def _p95_kb(config: Keys) -> float:
    depths_bytes = _incast(20, config)[1]
    return depths_bytes[len(depths_bytes) * 95 // 100] / 1000


def incast(degrees: tuple[int, ...] = (2, 4, 8, 16, 19)) -> Iterator[Row]:
    runs = [_incast(senders) for senders in degrees]
    listed = " / ".join(map(str, degrees))
    yield Row(
        f"DCQCN: K:1 incast, throughput at K = {listed}",
        "Over 39 Gb/s",
        " / ".join(f"{rate_gbps:.1f}" for rate_gbps, _ in runs) + " Gb/s",
        all(rate_gbps > 39 for rate_gbps, _ in runs),
        f"On the wire, since no goodput reaches 39 at this MTU. Measured from {DCQCN_WINDOW}",
    )
    yield Row(
        f"DCQCN: K:1 incast, longest queue at K = {listed}",
        "Under 100 KB",
        " / ".join(f"{depths[-1] / 1000:.0f}" for _, depths in runs) + " KB",
        all(depths[-1] < 100_000 for _, depths in runs),
        "With 1% marking, many flows get enough CNPs only near Kmax (200 KB), so our queue settles there. "
        "Why the paper's NICs needed fewer is not known. Same runs",
    )
    p95_kb, marked_more_kb = _p95_kb(DCQCN), _p95_kb(DCQCN | {"ecn": DCQCN["ecn"] | {"pmax": "10%"}})
    yield Row(
        "DCQCN: 20:1 incast, 95th percentile queue",
        "76.6 KB",
        f"{p95_kb:.1f} KB",
        near(p95_kb, 76.6),
        f"As above. Marking ten times as often as the paper says gives {marked_more_kb:.0f} KB",
    )


CASES = (unfairness, victim_flow, incast)
