"""A switch's complete config_db.json."""

from __future__ import annotations

from rocelab.fabric.model import Fabric, Node, show_mac
from rocelab.sonic.qos_tables import Tables, qos_tables
from rocelab.spec.config import SwitchSpec

KEEPALIVE_S = 60
HOLD_S = 180


def config_db(fabric: Fabric, switch: Node, spec: SwitchSpec) -> Tables:
    assert switch.loopback is not None
    metadata = {
        "hostname": switch.name,
        "hwsku": f"rocelab-{spec.asic}",
        "mac": show_mac(0x0200 << 32 | int(switch.loopback)),
        "type": "BackEndLeafRouter" if switch.role == "spine" else "BackEndToRRouter",
        "bgp_asn": str(switch.asn),
        "buffer_model": "traditional",
        "docker_routing_config_mode": "split-unified",  # frr.conf is the routing config
        "default_pfcwd_status": "enable" if spec.watchdog and spec.lossless else "disable",
    }
    ports = {
        port.name: {
            "lanes": ",".join(str(4 * port.index + lane) for lane in range(1, 5)),
            "alias": f"etp{port.index + 1}",
            "index": str(port.index + 1),
            "speed": str(port.speed_mbps),
            "mtu": str(spec.mtu_bytes),
            "admin_status": "up",
        }
        for port in switch.ports
    }
    tables: Tables = {"DEVICE_METADATA": {"localhost": metadata}, "PORT": ports}
    tables |= {name: table for name, table in routing_tables(fabric, switch).items() if table}
    tables |= qos_tables(spec, switch.ports)
    return tables | {"VERSIONS": {"DATABASE": {"VERSION": "version_202405_01"}}}


def routing_tables(fabric: Fabric, switch: Node) -> Tables:
    tables: Tables = {
        "DEVICE_NEIGHBOR": {},
        "LOOPBACK_INTERFACE": {"Loopback0": {}, f"Loopback0|{switch.loopback}/32": {}},
        "INTERFACE": {},
        "BGP_NEIGHBOR": {},
    }
    for port in switch.ports:
        peer = fabric.peer(port)
        tables["DEVICE_NEIGHBOR"][port.name] = {"name": peer.node, "port": peer.name}
        tables["INTERFACE"] |= {port.name: {}, f"{port.name}|{port.address}/31": {}}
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
