"""The access lists of one direction of a port."""

import cython

from rocelab.engine.settings import Acl

if not cython.compiled:
    from .headers import address_from, source_of, target_of
    from .native import TCP, UDP, IpAddress, Packet, Prefix, Rule, RuleRef, Rules, flag, i64


@cython.final
@cython.cclass
class Filter:
    rules: Rules  # of one list after the other

    def __init__(self, acls: tuple[Acl, ...]) -> None:
        rule: Rule
        for acl in acls:
            rule.next_acl = self.rules.size() + len(acl)
            for given in acl:
                rule.drops = given.drops
                rule.version = -1 if given.version is None else given.version
                rule.protocol = -1 if given.protocol is None else given.protocol
                rule.vlan = -1 if given.vlan is None else given.vlan
                rule.source = Prefix(address_from(given.source[0], 0), address_from(given.source[1], 0))
                rule.target = Prefix(address_from(given.target[0], 0), address_from(given.target[1], 0))
                rule.dscp, rule.dscp_mask = given.dscp
                rule.needs_ports = given.source_ports is not None or given.target_ports is not None
                rule.ports[0], rule.ports[1] = given.source_ports or (0, 0xFFFF)
                rule.ports[2], rule.ports[3] = given.target_ports or (0, 0xFFFF)
                self.rules.push_back(rule)

    @cython.cfunc
    def drops(self, packet: Packet) -> flag:
        position: i64 = 0
        count: i64 = self.rules.size()
        while position < count:
            rule: RuleRef = cython.address(self.rules[position])
            if not rule_matches(rule, packet):
                position += 1
            elif rule.drops:
                return True
            else:
                position = rule.next_acl
        return False


@cython.cfunc
@cython.inline
def is_within(address: IpAddress, prefix: Prefix) -> flag:
    return not (
        (address.high ^ prefix.address.high) & prefix.mask.high or (address.low ^ prefix.address.low) & prefix.mask.low
    )


@cython.cfunc
def rule_matches(rule: RuleRef, packet: Packet) -> flag:
    source_port: i64 = packet.ports >> 16
    target_port: i64 = packet.ports & 0xFFFF
    return (
        (rule.version < 0 or rule.version == packet.version)
        and (rule.protocol < 0 or rule.protocol == packet.protocol)
        and (rule.vlan < 0 or rule.vlan == packet.vlan)
        and not (rule.dscp ^ packet.dscp) & rule.dscp_mask
        and is_within(source_of(packet), rule.source)
        and is_within(target_of(packet), rule.target)
        and (not rule.needs_ports or packet.protocol == TCP or packet.protocol == UDP)
        and rule.ports[0] <= source_port <= rule.ports[1]
        and rule.ports[2] <= target_port <= rule.ports[3]
    )
