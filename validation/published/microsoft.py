"""Guo et al., RDMA over Commodity Ethernet at Scale, SIGCOMM 2016. Its links are 40G."""

from collections.abc import Iterator
from statistics import fmean

import rocelab
from validation.common import Keys, Row, flow, sim
from validation.published.dcqcn import DCQCN, PFC_ONLY
from validation.published.measures import ENDLESS, Window, at_both_ends, near, paused_us, ports, xoffs

LINE_GBPS = 40
DEFAULT_TIMEOUT, SHORT_TIMEOUT = 20, 4  # 4.3 s and 66 us
STORM_FLOW_BYTES = 10_000_000
PAIR = {"kind": "star", "hosts": 2, "speed": "40G"}
PODSET = {"kind": "leaf-spine", "leaves": 4, "spines": 2, "hosts_per_leaf": 4, "speed": "40G"}


def _lossy_pair(recovery: str, timeout: int, seed: int, limit_ms: int) -> rocelab.Result:
    return sim(
        topology=PAIR,
        config=PFC_ONLY | {"nic": PFC_ONLY["nic"] | {"recovery": recovery, "timeout": timeout}},
        workload=[flow("host2", "host1", "4MB")],
        faults=[{"at": 0, "lossy": ["switch1", "host1"], "rate": f"{1 / 256}"}],
        time_limit=f"{limit_ms}ms",
        seed=seed,
    )


def _busy(runs: list[rocelab.Result], limit_ms: int) -> float:
    sent = [port for run in runs for port in ports(run, "switch1", "host2")]
    return fmean((port["rx_bytes"] + 20 * port["rx_packets"]) * 8 / (LINE_GBPS * 1e6 * limit_ms) for port in sent)


def livelock(seeds: int = 10) -> Iterator[Row]:
    limit_ms = 20
    stuck, cured, waiting = (
        [_lossy_pair(recovery, timeout, seed, limit_ms) for seed in range(1, seeds + 1)]
        for recovery, timeout in (
            ("go-back-0", SHORT_TIMEOUT),
            ("go-back-n", SHORT_TIMEOUT),
            ("go-back-0", DEFAULT_TIMEOUT),
        )
    )
    done, done_cured = (sum(run["flows.0.completed"] for run in runs) for runs in (stuck, cured))
    yield Row(
        "Scale: go-back-0 livelock, goodput",
        "None; go-back-N cures it",
        f"{done} of {seeds} messages arrive; {done_cured} with go-back-N",
        done == 0 and done_cured == seeds,
        f"Shortened to one 4 MB message a seed, for {limit_ms} ms. We lose 1 frame in 256 at random, the paper every "
        "256th. The ACK timeout is 66 us, so that a sender that only waits does not pass for a livelock",
    )
    busy = _busy(waiting, limit_ms)
    yield Row(
        "Scale: go-back-0 livelock, link",
        "Full",
        f"{busy:.0%} busy",
        near(busy, 1),
        "At the default ACK timeout of 4.3 s, which the sender waits for once random loss takes a NAK or the first "
        f"resent packet. At 66 us the link is {_busy(stuck, limit_ms):.0%} busy",
    )


def _storm(config: Keys, limit: str) -> rocelab.Result:
    shifts = [
        {"name": f"by{n}", "kind": "permutation", "hosts": "all", "shift": n, "size": STORM_FLOW_BYTES} for n in (4, 9)
    ]
    faults = [{"at": 0, "slow_receiver": "host1", "speed": 0}]
    return sim(topology=PODSET, config=config, workload=shifts, faults=faults, time_limit=limit)


def _bystanders(result: rocelab.Result) -> list[Keys]:
    return [each for each in result["flows"] if "host1" not in (each["src"], each["dst"])]


def pause_storm() -> Iterator[Row]:
    config, limit_s = PFC_ONLY | {"buffer": DCQCN["buffer"] | {"alpha": "1/16"}}, 0.1  # this paper's alpha
    result = _storm(config, f"{limit_s}s")
    rate_per_s = xoffs(result, "host") / limit_s
    others = ports(result, "host")[1:]  # host1 comes first
    reached = sum(paused_us(port) > limit_s * 1e6 / 2 for port in others)
    emptied = sum(port["rx_bytes"] >= 2 * STORM_FLOW_BYTES for port in ports(result, "leaf", "host")[1:])
    yield Row(
        "Scale: pause storm",
        "Over 2,000 pauses a second from one NIC, which reach every server",
        f"{rate_per_s:,.0f} a second; {reached} of {len(others)} other servers stay paused",
        rate_per_s > 2000 and reached == len(others),
        "Shortened from a production network to 16 servers for 100 ms, each sending 10 MB to two others. "
        f"A pause reaches only those who send into a stopped queue: {emptied} got all their data out",
    )
    guarded = _bystanders(_storm(config | {"switches": {"leaf*": {"watchdog": {"action": "drop"}}}}, "10s"))
    times_us = [each["fct_us"] for each in guarded if each["completed"]]
    yield Row(
        "Scale: pause storm, ToR watchdog",
        "Cures it",
        f"{len(times_us)} of {len(guarded)} other flows finish, within {max(times_us, default=0) / 1e6:.1f} s; "
        f"{sum(each['completed'] for each in _bystanders(result))} without it",
        len(times_us) == len(guarded),
        f"SONiC's watchdog, at 200 ms. It also guards uplinks, and {sum(each['drops'] > 0 for each in guarded)} of "
        "those flows lose packets; one that loses its last waits 4.3 s for the timeout. "
        "The paper's other cure, a watchdog in the NIC, is not modelled",
    )


def slow_receiver() -> Iterator[Row]:
    window, percents, rates_per_s = Window(5, 15), (90, 50, 25), []
    for percent in percents:
        before, after = at_both_ends(
            window,
            topology=PAIR,
            config=PFC_ONLY,
            workload=[flow("host2", "host1", ENDLESS)],
            faults=[{"at": 0, "slow_receiver": "host1", "speed": f"{LINE_GBPS * 10 * percent}M"}],
        )
        rates_per_s.append((xoffs(after, "host1") - xoffs(before, "host1")) / window.length_s)
    yield Row(
        f"Scale: slow receiver, at {' / '.join(map(str, percents))}% of line rate",
        "Thousands of pauses a second",
        " / ".join(f"{rate:,.0f}" for rate in rates_per_s) + " a second",
        min(rates_per_s) >= 1000,
        "Judged as 1,000 or more. A steady rate stands in for the translation cache's misses, which are not "
        f"modelled, so the count is only a rough match. Measured from {window}",
    )


def wrong_alpha() -> Iterator[Row]:
    sizes_kb, found = (50, 100, 200, 400, 800), []
    for alpha in ("1/16", "1/64"):
        config = DCQCN | {"buffer": DCQCN["buffer"] | {"alpha": alpha}}
        bursts = [{"kind": "incast", "from": "host2-9", "to": "host1", "size": f"{size}KB"} for size in sizes_kb]
        runs = [sim(topology=PAIR | {"hosts": 9}, config=config, workload=[burst]) for burst in bursts]
        found.append([run["totals.pause_frames"] for run in runs])
    meant, wrong = found
    yield Row(
        f"Scale: wrong alpha, pauses in 8:1 bursts of {' / '.join(map(str, sizes_kb))} KB",
        "1/64 for 1/16 floods servers with pauses, up to 60,000 in 5 minutes",
        f"1/16: {' / '.join(map(str, meant))}; 1/64: {' / '.join(map(str, wrong))}",
        sum(wrong) > sum(meant) and any(bad and not good for good, bad in zip(meant, wrong, strict=True)),
        "Only the direction is judged: the count depends on production traffic that we do not have. "
        "Switch and NICs are the DCQCN paper's",
    )


CASES = (livelock, pause_storm, slow_receiver, wrong_alpha)
