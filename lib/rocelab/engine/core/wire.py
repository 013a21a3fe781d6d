"""Carries a due frame over a real wire, in lock step: write at one end, read at the other.

Only the common case is here: the same bytes are readable at once. All else goes to `settle`.
The kernel takes a VLAN tag off before a socket reads the frame, so frames are compared without it.
"""

from collections.abc import Callable

import cython

from rocelab.engine.settings import WireEnd

if not cython.compiled:
    from .frames import bytes_in, stamp, with_tag
    from .headers import tag_bytes
    from .link import Port
    from .native import (
        MSG_DONTWAIT,
        PAUSE,
        Address,
        Buffer,
        Chars,
        Octets,
        Packet,
        flag,
        i64,
        memcmp,
        recvfrom,
        sendto,
        socklen_t,
    )
    from .parsing import is_for, read_changed

Settle = Callable[[int, bytes, bool, tuple[bytes, bytes] | None], bytes | None]
"""(sending port, frame, whether it was written, the frame and address read instead) -> what arrived. None has a tag."""

Tap = Callable[[int, int, bytes], None]
"""(receiving port, time in picoseconds, frame)."""


@cython.final
@cython.cclass
class Socket:
    fd: i64
    address: bytes

    def __init__(self, fd: i64, address: bytes) -> None:
        self.fd = fd
        self.address = address


@cython.final
@cython.cclass
class Wire:
    sockets: list[Socket]  # three for each port: IPv4, IPv6 and PFC; none in memory
    settle: Settle
    taps: list[Tap]
    frame: Buffer  # the one that is crossing, without its tag
    inbox: Buffer
    sender: Buffer

    def __init__(self) -> None:
        self.sockets = []
        self.taps = []
        self.inbox.resize(1 << 16)
        self.sender.resize(128)

    @cython.cfunc
    def attach(self, ends: list[WireEnd], settle: Settle) -> None:
        self.settle = settle
        self.sockets = []
        for end in ends:
            self.sockets += [
                Socket(end.ipv4_fd, end.ipv4_address),
                Socket(end.ipv6_fd, end.ipv6_address),
                Socket(end.pause_fd, end.pause_address),
            ]

    @cython.cfunc
    def cross(self, port: Port, packet: Packet) -> flag:
        """Send from `port`. Returns whether the far end got a usable frame, which `packet` then is."""
        stamp(packet, port, cython.address(self.frame))
        if self.sockets and not self.carry(port, packet):
            return False
        for tap in self.taps:
            tap(port.peer.number, port.clock.now_ps, with_tag(packet, bytes_in(cython.address(self.frame))))
        return True

    @cython.cfunc
    @cython.exceptval(check=True)
    def carry(self, port: Port, packet: Packet) -> flag:
        which: i64 = 2 if packet.kind == PAUSE else packet.version == 6
        near: Socket = self.sockets[3 * port.number + which]
        far: Socket = self.sockets[3 * port.peer.number + which]
        size: i64 = self.frame.size()
        whole: Chars = self.frame.data()
        whole_size: i64 = size + tag_bytes(packet)
        if tag_bytes(packet):
            tagged: bytes = with_tag(packet, bytes_in(cython.address(self.frame)))
            whole = cython.cast(Chars, tagged)
        address: Address = cython.cast(Address, cython.cast(Chars, near.address))
        written: flag = sendto(near.fd, whole, whole_size, 0, address, len(near.address)) == whole_size
        other = None
        if written:
            sender_size: socklen_t = self.sender.size()
            read_size: i64 = recvfrom(
                far.fd,
                cython.cast(Octets, self.inbox.data()),
                self.inbox.size(),
                MSG_DONTWAIT,
                cython.cast(Address, self.sender.data()),
                cython.address(sender_size),
            )
            if (
                read_size == size
                and memcmp(self.inbox.data(), self.frame.data(), size) == 0
                and memcmp(self.sender.data(), cython.cast(Chars, far.address), 8) == 0  # the interface
            ):
                return True
            if read_size >= 0:
                other = (self.inbox.data()[:read_size], self.sender.data()[:sender_size])
        sent: bytes = bytes_in(cython.address(self.frame))
        arrived = self.settle(port.number, sent, written, other)
        if arrived is None or arrived == sent:
            return arrived is not None
        self.frame.assign(cython.cast(Chars, arrived), len(arrived))
        return read_changed(packet, arrived) and is_for(packet, port.peer)
