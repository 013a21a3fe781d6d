"""Recognises the files of other switch OSes, and SONiC's minigraph, so that they can be called by name."""

from __future__ import annotations

import re

MINIGRAPH = "a SONiC minigraph"
_CUMULUS, _NVUE, _EOS, _NXOS = "Cumulus Linux", "Cumulus NVUE", "Arista EOS", "Cisco NX-OS"
_SRL, _OS10, _ONYX, _IOS, _JUNOS = "Nokia SR Linux", "Dell OS10", "NVIDIA Onyx", "Cisco IOS", "Junos"

# The first match decides, so what only one OS writes comes before what several share.
_SIGNS = [
    (name, re.compile(pattern, re.MULTILINE | re.IGNORECASE))
    for name, pattern in (
        (MINIGRAPH, r"<DeviceMiniGraph\b"),
        (_NVUE, r"^(\S+\$ )?nv set \w|^ *nvue-api-version:|^- set: *$|^ +\"?swp\d[\w,-]*\"?:( *\{)? *$"),
        (_CUMULUS, r"^net add \w|^iface swp\d|^ *neighbor swp\d+(s\d)? interface\b"),
        (_SRL, r"^(set )?/? ?(interface ethernet-\d+/\d|network-instance \S)|^ +interface ethernet-\d+/\d+ \{"),
        (_SRL, r"\"srl_nokia-|\"name\": *\"ethernet-\d+/\d"),
        (_JUNOS, r"^set (system host-name|interfaces (et|xe|ge|ae|lo|irb)\b|protocols bgp group|routing-options) ?"),
        (_JUNOS, r"^## Last (commit|changed):|^ +host-name \S+;|^ +(et|xe|ge)-\d+/\d+/\d+(:\d)? \{|xmlns:junos="),
        (_NXOS, r"^!Command: show (running|startup)-config|^feature (bgp|lacp|lldp|ospf|interface-vlan|nv overlay)\b"),
        (_NXOS, r"^boot nxos |^vdc \S+ id \d|^version \S+ Bios:"),
        (_EOS, r"^! device: .*EOS|^! Command: show (running|startup)-config|^service routing protocols model "),
        (
            _EOS,
            r"^transceiver qsfp default-mode|^vrf instance \S|^management api |^interface Management\d+ *$(?!\n \S)",
        ),
        (_OS10, r"^! Version 10\.\d|^interface (ethernet ?\d+/\d+/\d+|mgmt ?1/1/1)(?!.*\n   )"),
        (_ONYX, r"^## (Running|Active saved) database|^ *interface ethernet \d+/\d+\S* \w|^ *protocol (bgp|mlag) *$"),
        (_IOS, r"^!! IOS XR|^boot-start-marker|^interface (Gigabit|TenGig|FortyGig|HundredGig|FourHundredGig)"),
        (_EOS, r"^interface Ethernet[\d/]+ *\n(   \S.*\n)*?   (no )?switchport\b|^ip routing *$"),
        (_NXOS, r"^interface Ethernet\d+/[\d/]+ *\n(  \S.*\n)*?  (no )?switchport\b"),
        ("another switch CLI", r"^ +(no )?switchport\b|^interface-naming |^ +port link-(type|mode) "),
    )
]
_HOSTNAME = re.compile(
    r"(?:^ *(?:hostname|switchname):? |\bhost-name\"?:? |^nv set system hostname |^net add hostname )\"?([\w.-]+)",
    re.MULTILINE,
)
_PLATFORMS = (
    (_CUMULUS, "cumulus|cvx"),
    (_EOS, "arista|(?<![a-z])[cv]?eos"),
    (_NXOS, "nx-?os|n9kv|nexus"),
    (_SRL, "(?<![a-z])srl(inux)?(?![a-z])"),
    ("Nokia SR OS", "sros|srsim"),
    (_JUNOS, "junos|juniper|crpd|vqfx|(?<![a-z])v[ms]r?x"),
    (_OS10, "os10|ftos"),
    (_ONYX, "onyx"),
    (_IOS, "xrd|xrv|csr1000|c8000|cat9k|cisco_iol|cisco_vios"),
    ("Aruba AOS-CX", "aoscx"),
    ("VyOS", "vyos"),
)


def os_of_text(text: str) -> str | None:
    """`text` has plain line ends."""
    found = next((name for name, sign in _SIGNS if sign.search(text)), None)
    is_frr = re.search("^frr (version|defaults) ", text, re.MULTILINE)
    return None if is_frr and found not in (_CUMULUS, _NVUE) else found


def os_of_platform(word: str) -> str | None:
    """By a containerlab kind, or the last part of an image's name."""
    return None if "sonic" in word else next((name for name, sign in _PLATFORMS if re.search(sign, word)), None)


def hostname_in(text: str) -> str:
    """A minigraph names every device, and its own last."""
    found = _HOSTNAME.findall(text)[:1] or re.findall(r"<Hostname>([\w.-]+)</Hostname>", text)
    return str(found[-1]) if found else ""


def what_it_is(os_name: str) -> str:
    """The predicate of a sentence about such a file."""
    kind = os_name if os_name == MINIGRAPH else f"a config of {os_name}"
    return f"is {kind}, which rocelab does not read"


def refusal(source: str, os_name: str) -> str:
    fix = "give a SONiC switch's config_db.json, or write a lab whose topology and config describe this fabric"
    if os_name == MINIGRAPH:
        fix = (
            "on the switch, run `show runningconfiguration all > config_db.json` and give that file, "
            "or fetch it with `rocelab pull`"
        )
    return f"{source}: {what_it_is(os_name)}; {fix}"
