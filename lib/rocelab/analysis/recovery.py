"""How long traffic took to move again after a fault."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rocelab import units
from rocelab.analysis.places import microseconds
from rocelab.engine.records import FlowRecord

if TYPE_CHECKING:
    from rocelab.lab.faults import Fault

_LATE_ACK_PS = units.PS_PER_MS  # ACKs for what got through may still come after the fault has passed
_LONGEST_PS = 3600 * units.PS_PER_S


def recovery(fault: Fault, happened: bool, convergence_ps: int, flows: Iterable[FlowRecord]) -> dict[str, Any]:
    """A flow is held to have stalled by the fault if it stalled while the fault could still harm it."""
    harms_until_ps = min(fault.end_ps, fault.spans_ps[-1][0] + convergence_ps) if fault.cuts else fault.end_ps
    resumed_ps, stuck = [], 0
    for flow in flows if happened else ():
        ends_ps = [end for start, end in flow.stalls if end > fault.at_ps and start <= harms_until_ps + _LATE_ACK_PS]
        waits = flow.stalled_since_ps is not None and (flow.failed_ps is None or flow.failed_ps > fault.at_ps)
        # Where the routes have no way round a cut, it still harms the flows that begin later.
        if (
            waits
            and (flow.stalled_since_ps or 0) <= (fault.end_ps if flow.failed_ps else harms_until_ps) + _LATE_ACK_PS
        ):
            stuck += 1
        elif ends_ps:
            resumed_ps.append(max(ends_ps))
    lasts = fault.end_ps > _LONGEST_PS
    is_bearable = lasts and not fault.cuts and fault.kind != "pause_storm"  # there is no moment of recovery from it
    return {
        "kind": fault.kind,
        "where": fault.where,
        "at_us": microseconds(fault.at_ps),
        "until_us": None if lasts else microseconds(fault.end_ps),
        "happened": happened,
        "stalled_flows": len(resumed_ps) + stuck,
        "stuck_flows": stuck,
        "recovery_us": None if is_bearable or not resumed_ps else microseconds(max(resumed_ps) - fault.at_ps),
    }
