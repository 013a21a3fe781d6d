"""A queue pair's frames, from templates that scapy builds. The engine stamps lengths, PSN, checksum and ICRC."""

from __future__ import annotations

from functools import cache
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
_ANY_IP = "0.0.0.0"
_ADDRESSES_AT, _QPN_AT, _RKEY_AT = 26, 47, 62  # scapy takes 2 ms for a queue pair, and an all-to-all has thousands


class RETH(Packet):
    name = "RETH"
    fields_desc = [XLongField("address", 0), XIntField("rkey", 0), IntField("length", 0)]  # noqa: RUF012


@cache
def _templates() -> tuple[bytes, bytes, bytes]:
    headers = Ether(src=_ANY_MAC, dst=_ANY_MAC) / IP(src=_ANY_IP, dst=_ANY_IP, flags="DF", id=0)
    headers /= UDP(dport=ROCE_PORT, chksum=0)
    return (
        bytes(headers / BTH(opcode=_WRITE_ONLY, migreq=1, icrc=0) / RETH(address=0x7F00_0000_0000)),
        bytes(headers / BTH(opcode=_ACKNOWLEDGE, migreq=1, icrc=0) / AETH()),
        bytes(headers / BTH(opcode=_CNP, becn=1, icrc=0) / CNPPadding()),
    )


def _addressed(template: bytes, sender: IPv4Address, receiver: IPv4Address, udp_port: int, qpn: int) -> bytearray:
    frame = bytearray(template)
    frame[_ADDRESSES_AT : _ADDRESSES_AT + 10] = sender.packed + receiver.packed + udp_port.to_bytes(2, "big")
    frame[_QPN_AT : _QPN_AT + 3] = qpn.to_bytes(3, "big")
    return frame


def flow_frames(source: IPv4Address, target: IPv4Address, udp_port: int, qpns: tuple[int, int]) -> FlowFrames:
    """`qpns` are the queue pair numbers at the source and at the target."""
    write = _addressed(_templates()[0], source, target, udp_port, qpns[1])
    write[_RKEY_AT : _RKEY_AT + 4] = (derive("rkey", qpns[1]) & 0xFFFF_FFFF).to_bytes(4, "big")
    ack, cnp = (bytes(_addressed(each, target, source, udp_port, qpns[0])) for each in _templates()[1:])
    return FlowFrames(bytes(write), ack, cnp)
