"""Builds a queue pair's frames with scapy. The engine stamps lengths, PSN, checksum and ICRC."""

from __future__ import annotations

from ipaddress import IPv4Address

from scapy.contrib.roce import AETH, BTH, CNPPadding
from scapy.fields import IntField, XIntField, XLongField
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet

from rocelab.engine.settings import FlowFrames
from rocelab.seeds import derive

ROCE_PORT = 4791
_WRITE_ONLY, _ACKNOWLEDGE, _CNP = 0x0A, 0x11, 0x81
_ANY_MAC = "00:00:00:00:00:00"  # given, so that scapy resolves nothing; each hop writes its own


class RETH(Packet):
    name = "RETH"
    fields_desc = [XLongField("address", 0), XIntField("rkey", 0), IntField("length", 0)]  # noqa: RUF012


def flow_frames(source: IPv4Address, target: IPv4Address, udp_port: int, qpns: tuple[int, int]) -> FlowFrames:
    """`qpns` are the queue pair numbers at the source and at the target."""

    def headers(sender: IPv4Address, receiver: IPv4Address) -> Packet:
        ip = IP(src=str(sender), dst=str(receiver), flags="DF", id=0)
        return Ether(src=_ANY_MAC, dst=_ANY_MAC) / ip / UDP(sport=udp_port, dport=ROCE_PORT, chksum=0)

    forward, back = headers(source, target), headers(target, source)
    region = RETH(address=0x7F00_0000_0000, rkey=derive("rkey", qpns[1]) & 0xFFFF_FFFF)
    return FlowFrames(
        write=bytes(forward / BTH(opcode=_WRITE_ONLY, migreq=1, dqpn=qpns[1], icrc=0) / region),
        ack=bytes(back / BTH(opcode=_ACKNOWLEDGE, migreq=1, dqpn=qpns[0], icrc=0) / AETH()),
        cnp=bytes(back / BTH(opcode=_CNP, becn=1, dqpn=qpns[0], icrc=0) / CNPPadding()),
    )
