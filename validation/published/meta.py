"""Gangidi et al., RDMA over Ethernet for Distributed AI Training at Meta Scale, SIGCOMM 2024."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from validation.common import Keys, Row, flow, sim
from validation.published.measures import ENDLESS, Window, at_both_ends, near, paused_us, ports, xoffs

# Eight crossings make the paper's round trip of 22 us.
INCAST_FABRIC = {
    "kind": "leaf-spine",
    "leaves": 3,
    "spines": 16,
    "hosts_per_leaf": 8,
    "speed": "400G",
    "delay": "2750ns",
}
# The paper's spines have deep buffers, and we have no size for them or for its rack switches.
INCAST_CONFIG = {"extends": "pfc-only", "switches": {"spine*": {"chip": {"buffer": "1GB"}}}}
RENEWAL_S = 65_535 * 512 / 400e9 / 2  # half the longest pause
SENDERS = range(9, 25)
GATHER = {"kind": "gather", "hosts": ["host1", "host9-24"], "root": "host1", "size": "544MiB"}


def low_entropy(seeds: int = 20) -> Iterator[Row]:
    links, flows, ratios = 16, 1000, []
    topology = {"kind": "leaf-spine", "leaves": 2, "spines": links, "hosts_per_leaf": 40, "speed": "400G"}
    workload = [{"kind": "incast", "from": "host1-40", "to": f"host{41 + n}", "size": 4096} for n in range(flows // 40)]
    for seed in range(1, seeds + 1):
        result = sim(topology=topology, config="pfc-only", workload=workload, seed=seed)
        ratios.append(max(Counter(each["path"][2] for each in result["flows"]).values()) * links / flows)
    yield Row(
        "Meta: low entropy, 1,000 flows on 16 links",
        "Busiest link over 1.2 times the mean",
        f"{fmean(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})",
        fmean(ratios) > 1.2,
        f"Mean of {seeds} hash draws. Flows of one packet, since only their paths count",
    )


def _allreduce_us(topology: Keys, queue_pairs: int, seed: int) -> float:
    ring = {"name": "ring", "kind": "allreduce", "hosts": "all", "size": "64MiB", "placement": "spread"}
    config = {"extends": "pfc-only", "nccl": {"NCCL_IB_QPS_PER_CONNECTION": queue_pairs}}
    return float(sim(topology=topology, config=config, workload=[ring], seed=seed)["workloads.ring.time_us"])


def queue_pair_scaling(seeds: int = 5) -> Iterator[Row]:
    topology = {"kind": "leaf-spine", "leaves": 2, "spines": 8, "hosts_per_leaf": 8, "speed": "400G"}
    ideal_us = _allreduce_us({"kind": "star", "hosts": 16, "speed": "400G"}, 1, 1)
    slowdowns = {
        count: [_allreduce_us(topology, count, seed) / ideal_us for seed in range(1, seeds + 1)]
        for count in (1, 4, 16, 32)
    }
    gain = max(one / many for one, many in zip(slowdowns[1], slowdowns[16], strict=True)) - 1
    yield Row(
        "Meta: queue-pair scaling, all-reduce with 16 for 1",
        "Up to 40% faster",
        f"Up to {gain:.0%} faster",
        near(gain, 0.4),
        f"Shortened to a ring of 16 ranks and 64 MiB, on 8 uplinks and {seeds} hash draws, with every hop crossing "
        "the spines. Our queue pairs differ by UDP port; the paper hashes their number. "
        "That every hop can collide is the likely reason for a larger gain than real jobs see",
    )
    longer = fmean(slowdowns[4]) - 1
    yield Row(
        "Meta: queue-pair scaling, 4 against the ideal",
        "40% longer on average, in its simulation",
        f"{longer:.0%} longer",
        near(longer, 0.4),
        "The ideal is one switch. Likely because a ring waits for its worst link; we do not have the paper's "
        "simulated traffic. Same runs",
    )
    one, many = (1 / max(slowdowns[count]) for count in (1, 32))
    yield Row(
        "Meta: queue-pair scaling, worst case with 32",
        "From 20% of the ideal to 52%, in its simulation",
        f"From {one:.0%} to {many:.0%}",
        near(one, 0.2) and near(many, 0.52),
        f"Likely because the worst of {seeds} draws on so small a fabric is milder. Same runs",
    )


def perftest_incast() -> Iterator[Row]:
    window, ways = Window(10, 20), (("leaf", "spine"), ("spine", "leaf"))
    workload = [flow(f"host{number}", "host1", ENDLESS) for number in SENDERS]
    before, after = at_both_ends(window, topology=INCAST_FABRIC, config=INCAST_CONFIG, workload=workload)

    def paused_s(node: str, peer: str = "") -> float:
        early_us, late_us = (sum(map(paused_us, ports(result, node, peer))) for result in (before, after))
        return (late_us - early_us) / 1e6

    up, down = ((xoffs(after, *way) - xoffs(before, *way)) / window.length_s for way in ways)
    renewed_up, renewed_down = (paused_s(paused, pauser) / RENEWAL_S / window.length_s for pauser, paused in ways)
    yield Row(
        "Meta: 16:1 perftest, pauses a second",
        "350,000 from rack to spines, 183,000 from spines to racks",
        f"{up:,.0f} and {down:,.0f}",
        near(up, 350_000) and near(down, 183_000),
        f"Our links are mostly paused, and a pause is renewed every {RENEWAL_S * 1e6:.0f} us, which alone makes "
        f"{renewed_up:,.0f} and {renewed_down:,.0f}. We do not have Meta's renewal time or buffers, and use the "
        f"default chip with 1 GB in the spines. Measured from {window}",
    )
    share = paused_s("host") / len(SENDERS) / window.length_s
    yield Row(
        "Meta: 16:1 perftest, senders paused",
        "10% of the time",
        f"{share:.0%}",
        near(share, 0.1),
        "Ours have no window, so 16 on one link must wait 15/16 of the time. perftest bounds what it has "
        "outstanding, which deep buffers can mostly hold; that is the likely cause. Same run",
    )


def nccl_incast() -> Iterator[Row]:
    lab = {"topology": INCAST_FABRIC, "config": INCAST_CONFIG, "workload": [GATHER]}
    roomy = lab | {"config": INCAST_CONFIG | {"buffer": {"alpha": "1"}}}
    result = sim(**lab)
    yield Row(
        "Meta: 16:1 NCCL gather",
        "No pauses",
        f"{result['totals.pause_frames']:,} pauses; {xoffs(result, 'spine'):,} from the spines",
        result["totals.pause_frames"] == 0,
        "Clear-to-send bounds the queue, but uplinks that the hash gives several connections pass our default alpha of "
        f"1/16; we do not have Meta's. An alpha of 1 gives {sim(**roomy)['totals.pause_frames']:,} pauses. "
        "Shortened to one gather of 32 MiB a sender",
    )
    faults = [{"at": 0, "slow_receiver": "host1", "speed": "100G"}]
    result = sim(**lab, faults=faults)
    share = max(map(paused_us, ports(result, "leaf1", "host"))) / result["virtual_time_us"]
    yield Row(
        "Meta: 16:1 NCCL gather, receiver at 25%",
        "It pauses 75% of the time, and its rack switch absorbs that",
        f"{share:.0%}; {xoffs(result, 'leaf'):,} pauses from the rack switch",
        near(share, 0.75) and xoffs(result, "leaf") == 0,
        f"As above: with an alpha of 1 the rack switch sends {xoffs(sim(**roomy, faults=faults), 'leaf'):,}",
    )


CASES = (low_entropy, queue_pair_scaling, perftest_incast, nccl_incast)
