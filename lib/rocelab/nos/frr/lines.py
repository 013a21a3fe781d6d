"""Splits an FRR config into commands, each with the block that FRR would take it in.

FRR minds no indentation and needs no `exit`: a command that the present block lacks is tried in the one around it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

# Blocks whose insides matter. The others are only ever left out whole.
_OPEN = r"router (bgp|ospf6?)( .*)?|interface \S+( vrf \S+)?|vrf \S+|route-map \S+ (permit|deny) \S+"
_CLOSED = (
    r"router \S+.*|line vty|bfd|rpki|segment-routing|mpls ldp|l2vpn \S+ type .*|pseudowire \S+|pbr-map .*"
    r"|nexthop-group \S+|key chain \S+|ip sla \S+"
)
_OPENER = re.compile(f"{_OPEN}|{_CLOSED}")
_OPEN_BLOCK = re.compile(_OPEN)
_OUTERMOST = re.compile(
    r"(no )?(frr|hostname(?! dynamic)|domainname|log|service|password|enable password|agentx|fpm|zebra|debug|banner"
    r"|username|access-list|(ip|ipv6|mac) (prefix-list|access-list \S+ \S+|forwarding)|mpls (label|lsp)|end"
    r"|bgp ((ext|large-)?community-list|as-path access-list)|router(?= )|route-map \S+$|vrf(?= \S+$))( |$)"
)
_OF_A_VRF = re.compile(r"(no )?(ip|ipv6) (route|protocol|nht|router-id|import-table|mroute) ")
_OF_AN_INSTANCE = re.compile(
    r"(no )?(bgp (?!dampening|retain)|timers |coalesce-time|update-delay|(read|write)-quanta|neighbor \S+ (peer-group$"
    r"|remote-as|interface|description|shutdown|timers|update-source|ebgp-multihop|password|local-as|passive|bfd|port"
    r"|capability (?!orf)|ttl-security|advertisement-interval|disable-connected-check|enforce-|solo|graceful-restart))"
)
_PARTS = {  # of a block: the command that opens each, and those that it takes
    "bmp": (re.compile("bmp targets "), re.compile("(no )?(bmp|ip access-list|ipv6 access-list) ")),
    "srv6": (re.compile("segment-routing srv6$"), re.compile("(no )?(locator|srv6-only|encap-behavior)")),
    "link-params": (re.compile("link-params$"), re.compile("(?!(no )?(ip|ipv6|description|shutdown)( |$))")),
    "vni": (re.compile("vni [0-9]+$"), re.compile("(no )?(rd|route-target|advertise-(default-gw|svi-ip|subnet))")),
}
_VRF = re.compile(r"(?:^| )vrf (\S+)")
_EXITS = ("exit", "quit", "exit-address-family", "exit-vni", "exit-vrf", "exit-link-params")
# FRR takes any start of a keyword that leaves one reading. These are the ones that people shorten.
_FIRST_WORDS = {"neighbor": 3, "network": 3, "interface": 3, "address-family": 3, "exit": 3, "end": 2, "log": 2}
_NEIGHBOUR_WORDS = {"remote-as": 5, "interface": 3, "peer-group": 2, "activate": 3, "shutdown": 2, "description": 3}
_NEIGHBOUR_WORDS |= {"update-source": 2, "ebgp-multihop": 2, "password": 5, "passive": 5, "local-as": 7}


@dataclass(frozen=True)
class Line:
    """A command that opens or closes a block counts as inside it."""

    number: int
    written: str
    command: str  # with single spaces and whole keywords; empty for a comment
    block: str = ""  # the command that opened it
    family: str = ""  # such as "ipv4 unicast"
    part: str = ""  # a key of _PARTS
    leaves: str = ""  # the command that would end the family or VRF that this line ends in passing

    @property
    def opens(self) -> bool:
        return bool(self.command) and self.command == self.block

    @property
    def is_exit(self) -> bool:
        return self.command in _EXITS

    @property
    def vrf(self) -> str:
        """That of its block, or the one that a static route names. Empty for the default one."""
        named = _VRF.search(self.block or self.command)
        return "" if named is None or named[1] == "default" else named[1]


def instance_command(asn: int, vrf: str) -> str:
    return f"router bgp {asn}" + (f" vrf {vrf}" if vrf else "")


def _starts(keywords: dict[str, int]) -> dict[str, str]:
    return {whole[:length]: whole for whole, least in keywords.items() for length in range(least, len(whole))}


_FIRST_STARTS, _NEIGHBOUR_STARTS = _starts(_FIRST_WORDS), _starts(_NEIGHBOUR_WORDS)


def _command(written: str) -> str:
    words = written.split()
    if not words or words[0][0] in "!#":
        return ""
    first = int(words[0] == "no" and len(words) > 1)
    words[first] = _FIRST_STARTS.get(words[first], words[first])
    if words[first] == "neighbor" and len(words) > first + 2:
        words[first + 2] = _NEIGHBOUR_STARTS.get(words[first + 2], words[first + 2])
    return " ".join(words)


def split_lines(text: str) -> Iterator[Line]:
    block = family = part = ""
    was_indented = False
    for number, written in enumerate(re.split("\r\n|\r|\n", text.replace("\ufeff", "").rstrip()), 1):
        command = _command(written)
        if not command:
            yield Line(number, written, "", block, family, part)
            continue
        is_indented, leaves = written[0].isspace(), ""
        if command in _EXITS:
            is_stray = command == "exit-address-family" and not family
            yield Line(number, written, command, "" if is_stray else block, family, part)
            if command == "exit-address-family":
                family = part = ""
            elif block and not _OPEN_BLOCK.fullmatch(block):  # it may hold blocks of its own, to any depth
                block = "" if was_indented and not is_indented else block
            elif part:
                part = ""
            elif family and command in ("exit", "quit"):
                family = ""
            elif command in ("exit", "quit", "exit-vrf"):
                block = family = ""
            continue
        was_indented = is_indented
        opens = _OPENER.fullmatch(command) and not (block == "mpls ldp" and family and command.startswith("interface"))
        if opens or _OUTERMOST.match(command) or (_OF_A_VRF.match(command) and not block.startswith("vrf ")):
            leaves = "exit-vrf" if block.startswith("vrf ") else ""
            block, family, part = command if opens else "", "", ""
        elif command.startswith("address-family "):
            words = command.split()
            family, part = f"{words[1]} {words[2] if len(words) > 2 else 'unicast'}", ""
        elif block.startswith(("router bgp", "interface ")):
            part = part if part and _PARTS[part][1].match(command) else ""
            part = next((name for name, (opener, _) in _PARTS.items() if opener.match(command)), part)
            if family and (_OF_AN_INSTANCE.match(command) or part in ("bmp", "srv6")):
                family, leaves = "", "exit-address-family"
        yield Line(number, written, command, block, family, part, leaves)
