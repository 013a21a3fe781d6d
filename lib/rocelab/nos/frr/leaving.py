"""What an FRR config may use that the lab does not run, by name."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rocelab.nos.frr.lines import Line

SRV6 = "SRv6"
BFD = "BFD"
LEAKING = "route leaking between VRFs"
WEIGHTS = "weighted ECMP"
OSPF_AUTHENTICATION = "OSPF authentication"
DOTTED_FILTERS = "AS-path filters on dotted AS numbers"

_BLOCKS = {
    SRV6: "segment-routing",
    BFD: "bfd",
    "MPLS": "mpls ldp|l2vpn |pseudowire ",
    "PBR": "pbr-map ",
    "IS-IS": "router (isis|openfabric)",
    "RIP": "router rip",
    "PIM": "router pim",
    "EIGRP": "router eigrp",
    "Babel": "router babel",
    "RPKI": "rpki",
    "IP SLA": "ip sla ",
    "BGP views": r"router bgp \S+ view ",
    "numbered OSPF instances": "router ospf [0-9]",
}
_PLACES = {"labeled-unicast": "MPLS", "flowspec": "BGP flowspec", "link-state": "BGP-LS"}
_PLACES |= {"srv6": SRV6, "link-params": "MPLS"}
_COMMANDS = {
    SRV6: r"sid (vpn|export)|neighbor \S+ encapsulation-srv6|ip(v6)? route .* segments ",
    BFD: r"(neighbor \S+|ip ospf|ipv6 ospf6) bfd|ptm-enable",
    LEAKING: r"import vrf |(import|export) vpn|(rd|rt|route-target|label|nexthop|route-map) vpn ",
    "EVPN multihoming": "evpn mh |use-es-l3nhg|disable-ead-evi-|ead-es-",
    "MPLS": r"mpls[ -]|mpls$|bgp labeled-unicast|segment-routing \S|ip(v6)? route .* label |set (label-index|sr-te) ",
    "PBR": "pbr[ -]",
    "IS-IS": "(isis|openfabric) |ip(v6)? router (isis|openfabric) ",
    "RIP": "ip rip |ipv6 ripng ",
    "PIM": "ip(v6)? (pim|igmp|mld|msdp|mroute|multicast|ssmpingd)( |$)",
    "BGP-LS": r"neighbor \S+ (local|remote)-link-id ",
    "VRRP": "vrrp ",
    "NHRP": "(ip |ipv6 )?nhrp |tunnel (source|protection) ",
    "Babel": "babel ",
    "RPKI": r"rpki |neighbor \S+ (rpki|send-community extended rpki)",
    WEIGHTS: r"set extcommunity bandwidth |bgp bestpath bandwidth|use-underlays|neighbor \S+ \S*link-b(andwidth|w)",
    OSPF_AUTHENTICATION: r"(ip ospf|ipv6 ospf6|area \S+) (authentication|message-digest-key)",
    "numbered OSPF instances": "ip ospf [0-9]+ area ",
}
_ACROSS = re.compile(r"ip(?:v6)? route .* nexthop-vrf (\S+)")
_ANY_BLOCK = re.compile("|".join(_BLOCKS.values()))
_ANY_COMMAND = re.compile("|".join(_COMMANDS.values()))


def _name(line: Line) -> str | None:
    command = line.command.removeprefix("no ")
    if _ANY_BLOCK.match(line.block):
        return next(name for name, pattern in _BLOCKS.items() if re.match(pattern, line.block))
    for place in (*line.family.split(), line.part):
        if place in _PLACES:
            return _PLACES[place]
    if _ANY_COMMAND.match(command):
        return next(name for name, pattern in _COMMANDS.items() if re.match(pattern, command))
    across = _ACROSS.match(command)
    return LEAKING if across and across[1] != (line.vrf or "default") else None


def left_out_lines(lines: Sequence[Line]) -> dict[int, str]:
    """By line number, the feature that keeps each from running."""
    names = {line.number: name for line in lines if line.command and (name := _name(line))}
    if not any(line.command == "srv6" for line in lines):  # segment routing of the other kind
        names |= {line.number: "MPLS" for line in lines if line.command and line.block == "segment-routing"}
    if SRV6 in names.values():  # which is then what carries the VPNs
        names |= {line.number: SRV6 for line in lines if names.get(line.number) == LEAKING and " vpn" in line.command}
    return names


def left_out_names(lines: Sequence[Line]) -> tuple[str, ...]:
    """A command that only turns something off, or opens an empty block, is no use of it."""
    by_number = left_out_lines(lines)
    names: dict[str, None] = {}
    for line in lines:
        is_empty = line.is_exit or line.command.startswith(("no ", "address-family "))
        if is_empty or line.command in ("bfd", "rpki", "segment-routing", "srv6", "traffic-eng", "locators"):
            continue
        if line.number in by_number:
            names[by_number[line.number]] = None
        elif not line.command.startswith(("ip", "bgp as-path")):
            continue
        elif re.match("ip(v6)? route .* bfd( |$)", line.command):
            names[BFD] = None
        elif re.match("ip(v6)? route .* weight ", line.command):
            names[WEIGHTS] = None
        elif re.match(r"bgp as-path access-list .*\\\.", line.command):
            names[DOTTED_FILTERS] = None
    return tuple(names)
