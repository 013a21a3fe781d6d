"""Moves the frames that the engine did not schedule: between twins and wires, and into the engine."""

from __future__ import annotations

import selectors
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

from rocelab.fabric.model import Fabric, Port
from rocelab.runtime import linux
from rocelab.runtime.links import hub_name
from rocelab.runtime.wires import ALL, IPV4, PAUSE, Wires, packet_socket, read_burst

_BGP_PORT = (179).to_bytes(2, "big")
_TCP = 6
_LINK_AND_ROUTE_GROUPS = 0x1 | 0x40


def is_control(frame: bytes) -> bool:
    """BGP, and all that is neither IPv4 nor PFC. These take no virtual time."""
    ether_type = int.from_bytes(frame[12:14], "big")
    if ether_type != IPV4 or len(frame) < 38:
        return ether_type not in (IPV4, PAUSE)
    ports_at = 14 + 4 * (frame[14] & 15)
    return frame[23] == _TCP and _BGP_PORT in (
        frame[ports_at : ports_at + 2],
        frame[ports_at + 2 : ports_at + 4],
    )


class Pump:
    def __init__(self, fabric: Fabric, wires: Wires, net_fds: Mapping[str, int]) -> None:
        self.fabric = fabric
        self.wires = wires
        self.take_in: Callable[[Port, bytes], None] = lambda port, frame: None
        self.overhear: Callable[[Port, bytes], None] = lambda port, frame: None
        self.changed: set[str] = {switch.name for switch in fabric.switches}  # in links or routes
        self.down_links: frozenset[int] = frozenset()
        interfaces = [ports for node in fabric.nodes.values() for ports in node.interfaces.values()]
        self.members = {port.number: ports for ports in interfaces for port in ports}
        self.selector = selectors.DefaultSelector()
        self.hub = packet_socket(ALL)
        self.watch(self.hub, self.from_twins)
        for name, sockets in wires.sockets.items():
            for sock in sockets.values():
                self.watch(sock, partial(self.from_wires, name, sock))
        for switch in fabric.switches:
            with linux.inside(net_fds[switch.name]):
                monitor = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
            monitor.bind((0, _LINK_AND_ROUTE_GROUPS))
            self.watch(monitor, partial(self.from_kernel, switch.name, monitor))

    def watch(self, sock: socket.socket | Connection, handler: Callable[[], object]) -> None:
        self.selector.register(sock, selectors.EVENT_READ, handler)

    def turn(self, timeout_s: float) -> None:
        """Handle what is waiting, after waiting at most this long for something."""
        for _ in range(4):  # a frame from a twin is at the far end of its wire in the next round
            ready = self.selector.select(0 if self.wires.unscheduled else timeout_s)
            for key, _events in ready:
                key.data()
            while self.wires.unscheduled:
                port, frame = self.wires.unscheduled.popleft()
                self.overhear(port, frame)
                (self.to_twin if is_control(frame) else self.take_in)(port, frame)
            if not ready:
                return
            timeout_s = 0

    def from_twins(self) -> None:
        for interface, frame in read_burst(self.hub):
            if interface.startswith("p"):
                self.from_twin(self.members[int(interface[1:])], frame)

    def from_twin(self, members: list[Port], frame: bytes) -> None:
        """To each neighbour that the frame is for, by the first live port that leads there."""
        chosen: dict[int, Port] = {}
        for port in members:
            mac = self.fabric.peer(port).mac
            is_for_it = not port.in_vlan or frame[0] & 1 or mac == int.from_bytes(frame[:6], "big")
            if is_for_it and port.link not in self.down_links:
                chosen.setdefault(mac, port)
        for port in chosen.values():
            self.wires.send(port, frame)

    def from_wires(self, node: str, sock: socket.socket) -> None:
        self.wires.unscheduled += self.wires.arrivals(node, sock)

    def from_kernel(self, node: str, monitor: socket.socket) -> None:
        self.changed.add(node)
        with suppress(OSError):  # empty, or overrun: either way the tables are read afresh
            while monitor.recv(65_536):
                pass

    def to_twin(self, port: Port, frame: bytes) -> None:
        with suppress(OSError):  # the port is down
            self.hub.sendto(frame, (hub_name(self.members[port.number]), 0))
