"""A switch's complete config_db.json."""

from __future__ import annotations

from rocelab.fabric.model import Fabric, Node, show_mac
from rocelab.sonic.qos_tables import Tables, qos_tables
from rocelab.sonic.read_routing import ROUTING_TABLES
from rocelab.spec.config import SwitchSpec

KEEPALIVE_S = 60
HOLD_S = 180


def config_db(fabric: Fabric, switch: Node, spec: SwitchSpec) -> Tables:
    tables = identity_tables(fabric, switch, spec.asic, spec.mtu_bytes)
    status = "enable" if spec.watchdog and spec.lossless else "disable"
    tables["DEVICE_METADATA"]["localhost"]["default_pfcwd_status"] = status
    return tables | qos_tables(
        spec, switch.ports, list(filter(fabric.is_global, switch.ports)) if switch.group else None
    )


def identity_tables(fabric: Fabric, switch: Node, asic: str, mtu_bytes: int) -> Tables:
    """All but QoS."""
    assert switch.loopback is not None
    metadata = {
        "hostname": switch.name,
        "hwsku": f"rocelab-{asic}",
        "mac": show_mac(0x0200 << 32 | int(switch.loopback)),
        "type": "BackEndLeafRouter" if switch.role in ("spine", "core") else "BackEndToRRouter",
        "bgp_asn": str(switch.asn),
        "buffer_model": "traditional",
        "docker_routing_config_mode": "split-unified",  # frr.conf is the routing config
    }
    tables: Tables = {
        "DEVICE_METADATA": {"localhost": metadata},
        "VERSIONS": {"DATABASE": {"VERSION": "version_202405_01"}},
        "PORT": {port.name: port_entry(port.index, port.speed_mbps, mtu_bytes) for port in switch.ports},
    }
    return tables | {name: table for name, table in routing_tables(fabric, switch).items() if table}


def port_entry(index: int, speed_mbps: int, mtu_bytes: int) -> dict[str, str]:
    return {
        "lanes": ",".join(str(4 * index + lane) for lane in range(1, 5)),
        "alias": f"etp{index + 1}",
        "index": str(index + 1),
        "speed": str(speed_mbps),
        "mtu": str(mtu_bytes),
        "admin_status": "up",
    }


def routing_tables(fabric: Fabric, switch: Node) -> Tables:
    tables: Tables = {name: {} for name in ROUTING_TABLES}
    tables["LOOPBACK_INTERFACE"] = {"Loopback0": {}, f"Loopback0|{switch.loopback}/32": {}}
    for port in switch.ports:
        peer, name = fabric.peer(port), port.interface
        tables["DEVICE_NEIGHBOR"][port.name] = {"name": peer.node, "port": peer.name}
        table = "PORTCHANNEL_INTERFACE" if port.member_of else "INTERFACE"
        tables[table] |= {name: {}, f"{name}|{port.address}/{port.prefix_length}": {}}
        if port.member_of:
            tables["PORTCHANNEL"][name] = {"admin_status": "up"}
            tables["PORTCHANNEL_MEMBER"][f"{name}|{port.name}"] = {}
        if fabric.nodes[peer.node].role != "host":
            tables["BGP_NEIGHBOR"][str(peer.address)] = {
                "asn": str(fabric.nodes[peer.node].asn),
                "name": peer.node,
                "local_addr": str(port.address),
                "keepalive": str(KEEPALIVE_S),
                "holdtime": str(HOLD_S),
                "admin_status": "up",
            }
    return tables
