"""Longest-prefix match onto shared next-hop groups, and the policy that picks a member."""

from collections.abc import Iterable

import cython

from rocelab.engine.settings import BalancingSettings, Route

if not cython.compiled:
    from .link import Port
    from .native import DATA, IntMap, Ints, Packet, i64, u64
    from .randomness import mix
    from .switch import Switch

NO_PORT = cython.declare(i64, -2)


@cython.cclass
class Balancer:
    """Picks one of equal-cost next hops: this one by a hash of header fields, so that a flow keeps its path."""

    switch: Switch
    salt: u64
    address_mask: u64
    transport_mask: u64
    in_port_mask: u64

    def __init__(self, switch: Switch, settings: BalancingSettings) -> None:
        self.switch = switch
        self.salt = switch.salt if settings.salt is None else settings.salt
        addresses = {"SRC_IP": 0xFFFF_FFFF_0000_0000, "DST_IP": 0xFFFF_FFFF}
        transport = {"L4_SRC_PORT": 0xFF_FF00_0000, "L4_DST_PORT": 0xFF_FF00, "IP_PROTOCOL": 0xFF}
        self.address_mask = sum([addresses.get(field, 0) for field in settings.fields])
        self.transport_mask = sum([transport.get(field, 0) for field in settings.fields])
        self.in_port_mask = 0xFF_FFFF if "IN_PORT" in settings.fields else 0

    @cython.cfunc
    def choose(self, packet: Packet, first: i64, count: i64) -> i64:
        """A position among the `count` ports that begin at `first` in the route table's groups."""
        addresses: u64 = packet.source_ip
        transport: u64 = packet.ports
        in_port: u64 = packet.in_port
        addresses = (addresses << 32 | packet.target_ip) & self.address_mask
        transport = (transport << 8 | packet.protocol) & self.transport_mask | (in_port & self.in_port_mask) << 40
        digest: i64 = mix(mix(self.salt ^ addresses) + transport) >> 1
        return digest % count


@cython.final
@cython.cclass
class Spray(Balancer):
    """A flow's RoCE data packets take the next hops in turn. Other packets are hashed, as they must stay in order."""

    turns: IntMap  # by flow

    @cython.cfunc
    def choose(self, packet: Packet, first: i64, count: i64) -> i64:
        hashed: i64 = Balancer.choose(self, packet, first, count)
        if packet.kind != DATA:
            return hashed
        self.turns[packet.flow] += 1
        return (hashed + self.turns[packet.flow]) % count


@cython.final
@cython.cclass
class Adaptive(Balancer):
    """Each RoCE data packet to the port here with the least waiting, looking from a random one on."""

    @cython.cfunc
    def choose(self, packet: Packet, first: i64, count: i64) -> i64:
        if packet.kind != DATA:
            return Balancer.choose(self, packet, first, count)
        start: i64 = self.switch.stream.below(count)
        best: i64 = start
        least_ps: i64 = -1
        step: i64
        for step in range(count):
            position: i64 = (start + step) % count
            port: Port = self.switch.ports[self.switch.routes.groups[first + position]]
            wait_ps: i64 = port.time_ps(port.queued_bytes()) + max(port.busy_until_ps - port.clock.now_ps, 0)
            if port.up and (least_ps < 0 or wait_ps < least_ps):
                best, least_ps = position, wait_ps
                if wait_ps == 0:
                    break
        return best


@cython.cfunc
def balancer_for(switch: Switch, settings: BalancingSettings) -> Balancer:
    if settings.policy == "spray":
        return Spray(switch, settings)
    return Adaptive(switch, settings) if settings.policy == "adaptive" else Balancer(switch, settings)


@cython.final
@cython.cclass
class RouteTable:
    balancer: Balancer
    lengths: Ints  # longest first
    group_at: IntMap  # by prefix; an offset into `groups`
    groups: Ints  # each group is its size, then its ports

    @cython.cfunc
    def replace(self, routes: Iterable[Route]) -> None:
        self.lengths.clear()
        self.group_at.clear()
        self.groups.clear()
        offsets: dict[tuple[int, ...], int] = {}
        lengths = set()
        for route in routes:
            if route.ports not in offsets:
                offsets[route.ports] = self.groups.size()
                self.groups.push_back(len(route.ports))
                for port in route.ports:
                    self.groups.push_back(port)
            self.group_at[route.network >> (32 - route.length) << 6 | route.length] = offsets[route.ports]
            lengths.add(route.length)
        for length in sorted(lengths, reverse=True):
            self.lengths.push_back(length)

    @cython.cfunc
    @cython.inline
    def port_for(self, packet: Packet) -> i64:
        return self.port_towards(packet, packet.target_ip)

    @cython.cfunc
    def port_towards(self, packet: Packet, address: i64) -> i64:
        """A port's index, TO_CPU or NO_PORT."""
        length: i64
        for length in self.lengths:
            key: i64 = address >> (32 - length) << 6 | length
            if self.group_at.count(key):
                offset: i64 = self.group_at[key]
                count: i64 = self.groups[offset]
                if count == 0:
                    return NO_PORT
                return self.groups[offset + 1 + (self.balancer.choose(packet, offset + 1, count) if count > 1 else 0)]
        return NO_PORT
