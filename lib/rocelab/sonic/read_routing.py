"""Reads a switch's neighbours, addresses and BGP sessions."""

from __future__ import annotations

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface

from rocelab.sonic.database import Database, Entry
from rocelab.sonic.documents import Document, metadata

ADDRESS_TABLES = ("INTERFACE", "PORTCHANNEL_INTERFACE", "VLAN_INTERFACE", "LOOPBACK_INTERFACE")
ROUTING_TABLES = (
    *ADDRESS_TABLES,
    *("PORTCHANNEL", "PORTCHANNEL_MEMBER", "VLAN", "VLAN_MEMBER"),
    *("DEVICE_NEIGHBOR", "DEVICE_NEIGHBOR_METADATA", "BGP_NEIGHBOR"),
)
_HIGHEST_ASN = 2**32 - 1


@dataclass(frozen=True)
class Peer:
    asn: int | None
    name: str | None
    is_up: bool
    local: str | None


class Routing:
    def __init__(self, data: Document, source: str) -> None:
        database = self.database = Database(data, source)
        database.table("PORT")  # refuses a malformed one
        own = Entry(database, "DEVICE_METADATA", "localhost", metadata(data))
        self.hostname = own.text("hostname")
        self.asn = None if own.text("bgp_asn") in (None, "None") else own.number("bgp_asn", None, 1, _HIGHEST_ASN)
        self.allows_own_as = own.text("type") == "ToRRouter"
        self.unmodelled: dict[str, None] = {}
        self.addresses = self.read_addresses()  # by interface
        self.channels: dict[str, str] = {}  # by member port
        self.min_links: dict[str, int] = {}
        self.shut: set[str] = set()  # the members of PortChannels that are down
        self.read_channels()
        self.vlans = self.read_vlans()  # by member port or PortChannel
        self.peers = self.read_peers(own.text("default_bgp_status") == "down")
        self.neighbours = {
            port: (name, entry.text("port") or "")
            for port, entry in database.table("DEVICE_NEIGHBOR").items()
            if (name := entry.text("name")) and port in database.table("PORT")
        }
        self.neighbour_types = {
            name.lower(): str(entry.fields.get("type"))
            for name, entry in database.table("DEVICE_NEIGHBOR_METADATA").items()
        }
        self.unmodelled |= dict.fromkeys(database.unread(ROUTING_TABLES))

    def interface(self, port: str) -> str:
        """The VLAN, PortChannel or port that has this port's address."""
        link = self.channels.get(port, port)
        return self.vlans[link] if self.vlans.get(link) in self.addresses else link

    def address(self, port: str) -> IPv4Interface | None:
        return self.addresses.get(self.interface(port))

    def peers_on(self, port: str) -> dict[IPv4Address, Peer]:
        own = self.address(port)
        return {address: peer for address, peer in self.peers.items() if own and address in own.network}

    def read_addresses(self) -> dict[str, IPv4Interface]:
        found: dict[str, IPv4Interface] = {}
        for table in ADDRESS_TABLES:
            for key, entry in self.database.table(table).items():
                name, _, text = key.partition("|")
                entry.used = True
                entry.skip("scope", "family")
                if ":" in text:
                    self.unmodelled["IPv6"] = None
                elif text and (name in found or (table == "LOOPBACK_INTERFACE" and name != "Loopback0")):
                    self.unmodelled[f"the address {text} of {name}"] = None
                elif text:
                    try:
                        found[_interface_name(entry, name)] = IPv4Interface(text)
                    except ValueError:
                        entry.fail("", "expected an address such as 10.0.0.0/31 after the bar")
        return found

    def read_channels(self) -> None:
        for name, entry in self.database.table("PORTCHANNEL").items():
            self.min_links[name] = entry.number("min_links", 1, 0, 1024)
            entry.skip("members", "description", "admin_status", "mtu")
            members = entry.fields.get("members")
            if isinstance(members, list):  # in old files
                self.channels |= dict.fromkeys(map(str, members), _interface_name(entry, name))
        for key, entry in self.database.table("PORTCHANNEL_MEMBER").items():
            name, _, port = key.partition("|")
            self.channels[port] = _interface_name(entry, name)
        channels = self.database.table("PORTCHANNEL")
        down = {name for name, entry in channels.items() if entry.fields.get("admin_status") == "down"}
        self.shut = {port for port, name in self.channels.items() if name in down}

    def read_vlans(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for entry in self.database.table("VLAN").values():
            entry.used = True
            entry.skip("vlanid", "members", "description")
        for key, entry in self.database.table("VLAN_MEMBER").items():
            name, _, member = key.partition("|")
            is_untagged = entry.text("tagging_mode") in ("untagged", None)
            if not is_untagged:
                self.unmodelled["VLAN tags (a port is in one VLAN, untagged)"] = None
            if is_untagged or member not in found:
                found[member] = _interface_name(entry, name)
        return found

    def read_peers(self, down_by_default: bool) -> dict[IPv4Address, Peer]:
        peers = {}
        for key, entry in self.database.table("BGP_NEIGHBOR").items():
            try:
                address = IPv4Address(key.removeprefix("default|"))
            except ValueError:
                self.unmodelled["IPv6" if ":" in key else "BGP sessions that are unnumbered or in a VRF"] = None
                continue
            entry.skip(*(f for f in ("rrclient", "nhopself") if str(entry.fields.get(f)) == "0"))
            status = entry.text("admin_status")
            if status is None and down_by_default:
                self.database.assume("BGP sessions have been started, although default_bgp_status is down")
            asn = entry.optional_number("asn", 1, _HIGHEST_ASN)
            peers[address] = Peer(asn, entry.text("name"), status not in ("down", "false"), entry.text("local_addr"))
        return peers


def _interface_name(entry: Entry, name: str) -> str:
    if not is_interface_name(name):
        entry.fail("", "an interface's name starts with a capital and has up to 15 letters, digits, ., - and _")
    return name


def is_interface_name(name: str) -> bool:
    """As Linux takes them, and apart from the lab's own ethN."""
    return re.fullmatch("[A-Z][A-Za-z0-9._-]{0,14}", name) is not None
