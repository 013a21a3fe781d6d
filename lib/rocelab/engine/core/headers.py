"""A packet's addresses, and what is put around it on its way: a VLAN tag and a VXLAN tunnel.

A wrapped packet has no `hop`, so no switch takes it for the plain packets whose way it remembers.
"""

import cython

if not cython.compiled:
    from .native import (
        CE,
        ECT0,
        ECT1,
        ETHERNET_BYTES,
        MIN_FRAME_BYTES,
        NOT_ECT,
        TAG_BYTES,
        UDP,
        VXLAN_BYTES,
        VXLAN_PORT,
        IpAddress,
        Nothing,
        Packet,
        flag,
        i64,
        u64,
    )
    from .randomness import mix

TUNNEL_TTL = cython.declare(i64, 255)  # SONiC's
FIRST_DYNAMIC_PORT = cython.declare(i64, 0xC000)


@cython.cfunc
@cython.exceptval(check=True)
def address_from(number: int, version: i64) -> IpAddress:
    high, low = divmod(number, 0x1_0000_0000_0000_0000)
    return IpAddress(version, high, low)


@cython.cfunc
@cython.inline
def source_of(packet: Packet) -> IpAddress:
    return IpAddress(packet.version, packet.rest.ip.source_high if packet.version == 6 else 0, packet.source_ip)


@cython.cfunc
@cython.inline
def target_of(packet: Packet) -> IpAddress:
    return IpAddress(packet.version, packet.rest.ip.target_high if packet.version == 6 else 0, packet.target_ip)


@cython.cfunc
@cython.inline
def address_pair(packet: Packet, version: i64, source: u64, target: u64) -> u64:
    """32 bits for each address. Those of an IPv6 address depend on all its 128."""
    if version == 6:
        source = mix(mix(packet.rest.ip.source_high) + source) >> 32
        target = mix(mix(packet.rest.ip.target_high) + target) >> 32
    return source << 32 | target


@cython.cfunc
@cython.inline
def is_tunnelled(packet: Packet) -> flag:
    return packet.wrapping_bytes >= VXLAN_BYTES


@cython.cfunc
@cython.inline
def tag_bytes(packet: Packet) -> i64:
    return packet.wrapping_bytes % VXLAN_BYTES


@cython.cfunc
@cython.inline
def exceeds(packet: Packet, mtu_bytes: i64) -> flag:
    """The MTU is IP's: a tunnel counts and a tag does not."""
    excess_bytes: i64 = packet.length_bytes - ETHERNET_BYTES - mtu_bytes
    return excess_bytes > 0 and excess_bytes > tag_bytes(packet)  # the first spares most packets a cache line


@cython.cfunc
def wrap(packet: Packet, change_bytes: i64) -> Nothing:
    packet.wrapping_bytes += change_bytes
    packet.length_bytes += change_bytes
    if change_bytes < 0 and packet.length_bytes < MIN_FRAME_BYTES:
        packet.length_bytes = MIN_FRAME_BYTES
    packet.hop = cython.NULL


@cython.cfunc
@cython.inline
def set_tag(packet: Packet, vlan: i64, pcp: i64) -> Nothing:
    """VLAN 0 takes the tag off, and the priority with it."""
    if vlan or tag_bytes(packet):
        wrap(packet, (TAG_BYTES if vlan else 0) - tag_bytes(packet))
        packet.vlan = vlan
        packet.pcp = pcp if vlan else 0


@cython.cfunc
def encapsulate(packet: Packet, source_ip: u64, target_ip: u64, vni: i64) -> Nothing:
    """The outer header begins with the inner one's DSCP and ECN, and its source port is a hash of the inner flow."""
    transport: u64 = packet.ports
    digest: u64 = mix(address_pair(packet, packet.version, packet.source_ip, packet.target_ip))
    digest = mix(digest + (transport << 8 | packet.protocol))
    packet.rest.ip.source_ip, packet.rest.ip.target_ip = packet.source_ip, packet.target_ip
    packet.rest.ip.version, packet.rest.ip.protocol, packet.rest.ip.ports = (
        packet.version,
        packet.protocol,
        packet.ports,
    )
    packet.rest.ip.dscp, packet.rest.ip.ecn, packet.rest.ip.ttl = packet.dscp, packet.ecn, packet.ttl
    packet.rest.ip.vni = vni
    packet.source_ip, packet.target_ip = source_ip, target_ip
    packet.version, packet.protocol, packet.ttl = 4, UDP, TUNNEL_TTL
    packet.ports = (FIRST_DYNAMIC_PORT | digest >> 50) << 16 | VXLAN_PORT
    wrap(packet, VXLAN_BYTES)


@cython.cfunc
def decapsulate(packet: Packet) -> flag:
    """The outer DSCP stays, and ECN follows RFC 6040. False for a mark that the inner header cannot carry."""
    if packet.ecn == CE and packet.rest.ip.ecn == NOT_ECT:
        return False
    if packet.ecn != CE and not (packet.ecn == ECT1 and packet.rest.ip.ecn == ECT0):
        packet.ecn = packet.rest.ip.ecn
    packet.source_ip, packet.target_ip = packet.rest.ip.source_ip, packet.rest.ip.target_ip
    packet.version, packet.protocol, packet.ports = (
        packet.rest.ip.version,
        packet.rest.ip.protocol,
        packet.rest.ip.ports,
    )
    packet.ttl = packet.rest.ip.ttl
    wrap(packet, -VXLAN_BYTES)
    return True
