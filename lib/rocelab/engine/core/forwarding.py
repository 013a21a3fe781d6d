"""Longest-prefix match onto shared next-hop groups, and the policy that picks a member."""

from collections.abc import Iterable

import cython

from rocelab.engine.settings import Route

if not cython.compiled:
    from .native import IntMap, Ints, Packet, i64, u64
    from .randomness import mix

NO_PORT = cython.declare(i64, -2)


@cython.cclass
class Balancer:
    """Picks one of `count` equal-cost next hops."""

    @cython.cfunc
    def choose(self, packet: Packet, count: i64) -> i64:
        raise NotImplementedError


@cython.final
@cython.cclass
class Ecmp(Balancer):
    """Hashes the 5-tuple. Each switch has its own salt, or every tier would choose alike."""

    salt: u64

    def __init__(self, salt: u64) -> None:
        self.salt = salt

    @cython.cfunc
    def choose(self, packet: Packet, count: i64) -> i64:
        addresses: u64 = packet.source_ip
        transport: u64 = packet.ports
        digest: i64 = (
            mix(mix(self.salt ^ (addresses << 32 | packet.target_ip)) + (transport << 8 | packet.protocol)) >> 1
        )
        return digest % count


@cython.final
@cython.cclass
class RouteTable:
    balancer: Balancer
    lengths: Ints  # longest first
    group_at: IntMap  # by prefix; an offset into `groups`
    groups: Ints  # each group is its size, then its ports

    def __init__(self, balancer: Balancer) -> None:
        self.balancer = balancer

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
                return self.groups[offset + 1 + (self.balancer.choose(packet, count) if count > 1 else 0)]
        return NO_PORT
