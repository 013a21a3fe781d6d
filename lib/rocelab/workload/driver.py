"""Loads workloads into the engine as queue pairs and a graph of messages, behind one start barrier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rocelab.engine._core import Engine
from rocelab.engine.settings import FlowSettings
from rocelab.fabric.model import Fabric
from rocelab.seeds import derive
from rocelab.spec.nic import NicSpec
from rocelab.workload.patterns import Workload

_PSN_MASK = _LAST_QPN = 0xFF_FFFF
_FIRST_QPN = 0x100  # the lowest numbers are for management


@dataclass(frozen=True)
class Flow:
    number: int
    source: str
    target: str
    size_bytes: int
    dscp: int
    udp_port: int
    qpns: tuple[int, int]


@dataclass(frozen=True)
class Loaded:
    workload: Workload
    flows: list[Flow]
    begin_op: int
    end_op: int


class Driver:
    def __init__(self, engine: Engine, fabric: Fabric, nics: Mapping[str, NicSpec], seed: int, framed: bool) -> None:
        """`framed`: the packets need real bytes, for wires or a capture."""
        self.engine = engine
        self.fabric = fabric
        self.nics = nics
        self.seed = seed
        self.framed = framed
        self.node_numbers = {name: number for number, name in enumerate(fabric.nodes)}

    def load(self, workloads: Sequence[Workload]) -> list[Loaded]:
        loaded = {workload.name: self._load(workload) for workload in workloads}
        for entry in loaded.values():
            for name in entry.workload.after:
                self.engine.add_dependency(entry.begin_op, loaded[name].end_op)
        return list(loaded.values())

    def _load(self, workload: Workload) -> Loaded:
        engine = self.engine
        sizes_bytes = [0] * len(workload.pairs)
        for pair, size_bytes, _ in workload.messages():
            sizes_bytes[pair] += size_bytes
        flows = [self._connect(workload, *pair, size) for pair, size in zip(workload.pairs, sizes_bytes, strict=True)]

        begin_op, end_op = engine.add_delay(workload.start_ps), engine.add_delay(0)
        ops: list[int] = []
        last_ops = {}
        for pair, size_bytes, received in workload.messages():
            op = last_ops[pair] = engine.add_message(flows[pair].number, size_bytes)
            engine.add_dependency(op, begin_op if received is None else ops[received], received is not None)
            ops.append(op)
        for op in last_ops.values():
            engine.add_dependency(end_op, op)
        return Loaded(workload, flows, begin_op, end_op)

    def _connect(self, workload: Workload, source: str, target: str, size_bytes: int) -> Flow:
        def number(purpose: str) -> int:
            return derive(self.seed, workload.name, source, target, purpose)

        near, far = (_FIRST_QPN + number(end) % (_LAST_QPN - _FIRST_QPN) for end in ("source", "target"))
        settings = FlowSettings(
            source=self.node_numbers[source],
            target=self.node_numbers[target],
            dscp=self.nics[source].dscp if workload.dscp is None else workload.dscp,
            mtu_bytes=min(self.nics[source].mtu_bytes, self.nics[target].mtu_bytes),
            udp_port=udp_port(near, far),
            first_psn=number("psn") & _PSN_MASK,
        )
        frames = None
        if self.framed:
            from rocelab.workload.frames import flow_frames  # scapy is slow to import

            sender, receiver = (self.fabric.nodes[name].ports[0].address for name in (source, target))
            frames = flow_frames(sender, receiver, settings.udp_port, (near, far))
        flow = self.engine.add_flow(settings, frames)
        return Flow(flow, source, target, size_bytes, settings.dscp, settings.udp_port, (near, far))


def udp_port(local_qpn: int, remote_qpn: int) -> int:
    """As Linux derives it: a flow label from the two queue pair numbers, folded into the high ports."""
    label = local_qpn * remote_qpn
    label ^= label >> 20
    label = (label ^ label >> 40) & 0xF_FFFF
    return (label & 0x3FFF ^ label >> 14) | 0xC000
