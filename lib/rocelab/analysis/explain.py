"""Says in plain sentences what happened and why, from the measurements alone."""

from __future__ import annotations

from typing import Any

from rocelab.units import show_us

Measured = dict[str, Any]

_DROP_CAUSES = {
    "headroom_full": "packets kept coming after the port had paused its peer, and headroom ran out",
    "ingress_limit": "the priority group was full and has no PFC",
    "egress_limit": "the queue reached its buffer limit, and no pause held the senders back first",
    "buffer_full": "the chip's memory was full",
    "wred": "WRED chose packets that it could not mark",
    "watchdog": "the PFC watchdog discarded a stormed queue's traffic",
    "no_route": "there was no route",
    "ttl_expired": "the TTL ran out in a routing loop",
    "mtu": "the packets were larger than the port's MTU",
    "link_down": "the link was down",
    "wire": "the wire lost or damaged the frames",
}
_NOTICEABLE_SHARE = 0.01
_NOTICEABLE_SLOWDOWN = 1.1


def show_root(root: dict[str, Any]) -> str:
    if root["kind"] == "nic":
        return f"{root['node']}'s NIC"
    return f"{root['node']} {root['port']} queue {root['queue']} (to {root['peer']})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def explain(measured: Measured) -> str:
    parts = [
        explain_ending(measured),
        explain_loss(measured),
        explain_pauses(measured),
        _marks(measured),
        *_sufferers(measured),
    ]
    return " ".join(part for part in parts if part)


def explain_ending(measured: Measured) -> str:
    time, outcome = show_us(measured["virtual_time_us"]), measured["outcome"]
    if outcome == "finished":
        return f"Finished in {time}."
    unfinished = [name for name, workload in measured["workloads"].items() if not workload["completed"]]
    names = ", ".join(unfinished[:5]) + (f" and {len(unfinished) - 5} more" if len(unfinished) > 5 else "")
    if outcome == "qp_failed":
        failed = [flow for flow in measured["flows"] if flow["failed"]]
        return (
            f"{count(len(failed), 'queue pair')} failed after the last retry (such as {failed[0]['src']} to "
            f"{failed[0]['dst']}), so {names} never finished."
        )
    if outcome == "deadlocked":
        cycle = " > ".join(f"{queue['node']} {queue['port']}" for queue in measured["deadlocks"][-1]["cycle"])
        return f"Deadlocked at {time}: each of {cycle} waits for the next, so {names} never finished."
    if outcome == "interrupted":
        return f"Interrupted at {time}, before {names} finished."
    return f"Out of time: {names} had not finished at the time_limit of {time}."


def explain_loss(measured: Measured) -> str:
    totals = measured["totals"]
    timeouts = ""
    if totals["timeouts"]:
        wait = show_us(max(workload["timeout_wait_us"] for workload in measured["workloads"].values()))
        timeouts = f" The worst flow spent {wait} waiting for ACK timeouts."
    if not totals["drops"]:
        return "No packet was lost." + timeouts
    worst = measured["drops"][0]
    share = "all" if worst["packets"] == totals["drops"] else f"{worst['packets']:,} of them"
    direction = "to" if worst["direction"] == "egress" else "from"
    return (
        f"Lost {count(totals['drops'], 'packet')}, {share} at {worst['node']} {worst['port']} ({direction} "
        f"{worst['peer']}), because {_DROP_CAUSES[worst['reason']]}; go-back-N sent {totals['retransmits']:,} again."
        + timeouts
    )


def explain_pauses(measured: Measured) -> str:
    totals, roots = measured["totals"], measured["spreading"]["roots"]
    if not roots:
        return "Nothing was paused."
    root = roots[0]
    text = f"Congestion at {show_root(root)} paused {count(root['paused_ports'], 'port')}"
    text += f", up to {count(root['depth'], 'hop')} away"
    text += f" ({count(len(roots) - 1, 'smaller root')} too)." if len(roots) > 1 else "."
    if totals["pfc_frames_lost"]:
        text += f" {count(totals['pfc_frames_lost'], 'PFC frame')} never arrived."
    if totals["watchdog_storms"]:
        text += f" The watchdog found {count(totals['watchdog_storms'], 'pause storm')}."
    if measured["deadlocks"] and measured["outcome"] != "deadlocked":
        text += f" Pauses deadlocked in a cycle at {show_us(measured['deadlocks'][0]['at_us'])}."
    return text


def _marks(measured: Measured) -> str:
    marks, cnps = measured["totals"]["ecn_marks"], measured["totals"]["cnps"]
    if not marks and not cnps:
        return ""
    answer = f"and {count(cnps, 'CNP')} went to the senders" if cnps else "but no CNP answered"
    return f"Switches marked {count(marks, 'packet')}, {answer}."


def _sufferers(measured: Measured) -> list[str]:
    """The entries that others harmed most."""
    found = []
    for name, workload in measured["workloads"].items():
        slowdown, blocked_us = workload["slowdown"], workload["hol_blocked_us"]
        share = blocked_us / (workload["time_us"] or measured["virtual_time_us"] or 1)
        slower = slowdown is not None and slowdown >= _NOTICEABLE_SLOWDOWN
        took = f"took {slowdown:.2f} times as long as alone" if slower else ""
        if share >= _NOTICEABLE_SHARE:
            whose = "it" if workload["kind"] == "flow" else "its worst flow"
            blocked = (
                f"was blocked for {show_us(blocked_us)} by pauses, mostly from {show_root(workload['blocked_by'])}, "
                f"which {whose} never crosses"
            )
            found.append((share, f"{name} {took + ' and ' if took else ''}{blocked}."))
        elif slower:
            found.append((0, f"{name} {took}, with {'next to ' if blocked_us else ''}no head-of-line blocking."))
    return [sentence for _, sentence in sorted(found, key=lambda item: -item[0])[:3]]
