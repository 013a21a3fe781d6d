"""Settings that are enforced as written, but that are seldom what was meant."""

from __future__ import annotations

from rocelab.fabric.model import Fabric, show_nodes
from rocelab.lab.plan import Setup
from rocelab.workload.driver import Loaded


def advice(fabric: Fabric, setup: Setup, loaded: list[Loaded]) -> list[str]:
    """Whether each sender and its switch agree on the traffic being lossless."""
    hosts_by_note: dict[str, dict[str, None]] = {}
    for flow in (flow for entry in loaded for flow in entry.flows):
        edge = fabric.peer(fabric.nodes[flow.source].ports[0])
        port = setup.switches[edge.node].reading.settings.ports[edge.index]
        nic = setup.nics[flow.source].port
        group = port.class_to_group[port.dscp_to_class[flow.dscp]]
        paused = sorted(priority for priority in port.sends_pause if port.priority_to_group[priority] == group)
        priority = nic.dscp_to_class[flow.dscp]
        if port.sends_pause and not paused:
            note = f"DSCP {flow.dscp} is not lossless at the switch, although other priorities are"
        elif paused and priority not in paused:
            note = (
                f"the switch pauses DSCP {flow.dscp} as priority {paused[0]}, but the NIC sends it as priority "
                f"{priority} and will not stop; set nic.dscp2prio"
            )
        elif paused and priority not in nic.obeys_pause:
            note = f"the switch pauses priority {priority}, but PFC is off for it in the NIC; set nic.pfc"
        else:
            continue
        hosts_by_note.setdefault(note, {})[flow.source] = None
    return [f"{show_nodes(hosts)}: {note}" for note, hosts in hosts_by_note.items()]
