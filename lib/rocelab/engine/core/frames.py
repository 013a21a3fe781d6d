"""Packets as bytes: stamps the driver's frames, and reads frames back into packets."""

import zlib

import cython

if not cython.compiled:
    from .link import Port
    from .native import (
        ACK,
        CNP,
        DATA,
        FCS_BYTES,
        FOREIGN,
        PAUSE,
        Chars,
        Nothing,
        Octets,
        Packet,
        flag,
        i64,
        memcpy,
        memset,
    )
    from .queue_pair import WRITE_FIRST, WRITE_ONLY, QueuePair

# Offsets in an untagged IPv4 frame.
VIA_AT = cython.declare(i64, 7)  # in the source MAC, which each hop writes anyway and the ICRC leaves out
IP_AT = cython.declare(i64, 14)
UDP_AT = cython.declare(i64, 34)
BTH_AT = cython.declare(i64, 42)
BODY_AT = cython.declare(i64, 54)
MAX_FRAME_BYTES = cython.declare(i64, 65_536)
PAUSE_ADDRESS = cython.declare(i64, 0x0180C2000001)


@cython.cfunc
def put(data: Octets, at: i64, size: i64, value: i64) -> Nothing:
    while size:
        size -= 1
        data[at + size] = value & 0xFF
        value >>= 8


@cython.cfunc
def get(data: Octets, at: i64, size: i64) -> i64:
    value: i64 = 0
    offset: i64
    for offset in range(size):
        value = value << 8 | data[at + offset]
    return value


@cython.cfunc
@cython.inline
def octets_of(packet: Packet) -> Octets:
    return cython.cast(Octets, packet.frame.data())


@cython.cfunc
def bytes_of(packet: Packet) -> bytes:
    return packet.frame.data()[: packet.frame.size()]


@cython.cfunc
def header_sum(data: Octets) -> i64:
    total: i64 = 0
    word: i64
    for word in range(2 * (data[IP_AT] & 15)):
        total += get(data, IP_AT + 2 * word, 2)
    total = (total & 0xFFFF) + (total >> 16)
    return (total & 0xFFFF) + (total >> 16)


@cython.cfunc
def icrc_of(packet: Packet) -> bytes:
    """CRC-32 from the IP header on, with the fields that switches change read as ones."""
    covered = bytearray(packet.frame.data()[IP_AT - 8 : packet.frame.size() - 4])
    data: Octets = cython.cast(Octets, covered)
    memset(data, 0xFF, 8)
    data[8 + 1] = 0xFF  # ToS
    data[8 + 8] = 0xFF  # TTL
    put(data, 8 + 10, 2, 0xFFFF)  # IP checksum
    put(data, 8 + 26, 2, 0xFFFF)  # UDP checksum
    data[8 + 32] = 0xFF  # FECN, BECN
    crc: bytes = zlib.crc32(covered).to_bytes(4, "little")
    return crc


@cython.cfunc
def icrc_holds(packet: Packet) -> flag:
    size: i64 = packet.frame.size()
    return size >= BODY_AT + 4 and icrc_of(packet) == packet.frame.data()[size - 4 : size]


@cython.cfunc
def build_roce(packet: Packet, flow: QueuePair) -> None:
    assert flow.frames is not None, "a queue pair needs frames before it can use wires"
    template: bytes = flow.frames.write
    if packet.kind != DATA:
        template = flow.frames.cnp if packet.kind == CNP else flow.frames.ack
    size: i64 = packet.length_bytes - FCS_BYTES
    has_reth: flag = packet.kind == DATA and (packet.opcode == WRITE_FIRST or packet.opcode == WRITE_ONLY)
    packet.frame.assign(cython.cast(Chars, template), BODY_AT + 16 if has_reth else BODY_AT)
    packet.frame.resize(size)  # the payload is zeros
    data: Octets = octets_of(packet)
    put(data, IP_AT + 2, 2, size - IP_AT)
    put(data, UDP_AT + 4, 2, size - UDP_AT)
    put(data, BTH_AT + 9, 3, packet.psn)
    if packet.kind == DATA:
        data[BTH_AT] = packet.opcode
        data[BTH_AT + 1] |= (-packet.payload_bytes & 3) << 4
        data[BTH_AT + 8] = 0x80 if packet.ack_request else 0
        if has_reth:
            put(data, BODY_AT + 12, 4, flow.messages[packet.message].size_bytes)
    elif packet.kind != CNP:
        data[BODY_AT] = 0x1F if packet.kind == ACK else 0x60  # no credit limit; PSN sequence error
        put(data, BODY_AT + 1, 3, packet.message)
    crc: bytes = icrc_of(packet)
    memcpy(data + (size - 4), cython.cast(Chars, crc), 4)


@cython.cfunc
def build_pause(packet: Packet, port: Port) -> Nothing:
    packet.frame.resize(packet.length_bytes - FCS_BYTES)
    data: Octets = octets_of(packet)
    put(data, 0, 6, PAUSE_ADDRESS)
    put(data, 6, 6, port.mac)
    put(data, 12, 4, 0x88080101)
    put(data, 16, 2, packet.vector)
    priority: i64
    for priority in range(8):
        put(data, 18 + 2 * priority, 2, packet.quanta[priority])


@cython.cfunc
def stamp(packet: Packet, port: Port) -> None:
    """Make `packet.frame` what this port puts on the wire."""
    if packet.kind == PAUSE:
        build_pause(packet, port)
        return
    if packet.frame.empty():
        build_roce(packet, cython.cast(QueuePair, port.engine.flow_refs[packet.flow]))
    data: Octets = octets_of(packet)
    put(data, 0, 6, port.peer.mac)
    put(data, 6, 6, port.mac)
    data[VIA_AT] = packet.via
    data[IP_AT + 1] = packet.dscp << 2 | packet.ecn
    data[IP_AT + 8] = packet.ttl
    put(data, IP_AT + 10, 2, 0)
    put(data, IP_AT + 10, 2, ~header_sum(data))


@cython.cfunc
def read_frame(packet: Packet, frame: bytes) -> flag:
    """Take a packet's fields from bytes that came off a wire. False if they are malformed."""
    size: i64 = len(frame)
    if not UDP_AT <= size <= MAX_FRAME_BYTES:
        return False
    packet.frame.assign(cython.cast(Chars, frame), size)
    packet.length_bytes = max(size + FCS_BYTES, 64)
    packet.altered = True
    data: Octets = octets_of(packet)
    if packet.kind == PAUSE:
        packet.vector = data[17]
        priority: i64
        for priority in range(8):
            packet.quanta[priority] = get(data, 18 + 2 * priority, 2)
        return get(data, 0, 6) == PAUSE_ADDRESS and get(data, 12, 4) == 0x88080101
    transport_at: i64 = IP_AT + 4 * (data[IP_AT] & 15)
    if get(data, 12, 2) != 0x0800 or data[IP_AT] >> 4 != 4 or not UDP_AT <= transport_at <= size:
        return False
    if not transport_at <= IP_AT + get(data, IP_AT + 2, 2) <= size:  # cut short
        return False
    packet.dscp = data[IP_AT + 1] >> 2
    packet.via = 0 if packet.kind == FOREIGN else data[VIA_AT]
    packet.ecn = data[IP_AT + 1] & 3
    packet.ttl = data[IP_AT + 8]
    packet.protocol = data[IP_AT + 9]
    packet.source_ip = get(data, IP_AT + 12, 4)
    packet.target_ip = get(data, IP_AT + 16, 4)
    has_ports: flag = (packet.protocol == 6 or packet.protocol == 17) and size >= transport_at + 4
    packet.ports = get(data, transport_at, 4) if has_ports else 0
    return header_sum(data) == 0xFFFF


@cython.cfunc
def is_for(packet: Packet, receiver: Port) -> flag:
    return packet.kind == PAUSE or get(octets_of(packet), 0, 6) == receiver.mac
