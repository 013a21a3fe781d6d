"""sonic-mgmt's QoS conformance cases, driven with scapy frames on one live lab."""

from collections.abc import Iterator

from validation.common import Row
from validation.conformance import buffers, pauses, queues, watchdog
from validation.conformance.bed import live_bed

CASES = (*pauses.CASES, *buffers.CASES, *queues.CASES, *watchdog.CASES)


def rows() -> Iterator[Row]:
    with live_bed() as bed:
        for case in CASES:
            yield case(bed)
