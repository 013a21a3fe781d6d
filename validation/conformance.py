"""sonic-mgmt's QoS conformance cases, driven with scapy frames on one live lab."""

from collections.abc import Iterator

from validation import conformance_buffers, conformance_pauses, conformance_queues, conformance_watchdog
from validation.common import Row
from validation.conformance_bed import live_bed

CASES = (*conformance_pauses.CASES, *conformance_buffers.CASES, *conformance_queues.CASES, *conformance_watchdog.CASES)


def rows() -> Iterator[Row]:
    with live_bed() as bed:
        for case in CASES:
            yield case(bed)
