"""The test bed: one live switch with eight hosts, worked only through the public API and commands."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scapy.config import conf
from scapy.layers.l2 import Ether
from scapy.packet import Packet
from scapy.utils import rdpcap

import rocelab
from rocelab import Stream
from validation.common import Keys, UnavailableError
from validation.conformance import frames
from validation.conformance.frames import CLASS_OF, DSCP_OF, FRAME_BYTES, LINE_MBPS, LOSSLESS, LOSSY, Seen

SWITCH = "switch1"
HOSTS = tuple(f"host{number}" for number in range(1, 9))
A, B, C, D = HOSTS[:4]
START_US = 10  # by then a pause sent at 0 has taken hold
CELL_BYTES = 208
NIC = {"cc": "none", "dscp": 3, "dscp2prio": CLASS_OF}
DEAF_NIC = NIC | {"pfc": "off"}
"""A sender of counted packets must not stop when it is paused."""
_CONFIG = {
    "asic": "trident2",
    "dscp": CLASS_OF,
    "pfc": {"priorities": LOSSLESS},
    "ets": dict.fromkeys(LOSSY, 14) | dict.fromkeys(LOSSLESS, 15),
    "ecn": "off",
    "watchdog": "off",
    "nic": NIC,
}


def port_of(host: str) -> str:
    return f"Ethernet{4 * HOSTS.index(host)}"


@dataclass(frozen=True)
class Outcome:
    seen: list[Seen]
    measured: Keys

    def port(self, host: str) -> Keys:
        """The counters of the switch's port to that host."""
        return dict(self.measured["nodes"][SWITCH]["ports"][port_of(host)])

    def drops(self, direction: str | None = None) -> int:
        return sum(drop["packets"] for drop in self.measured["drops"] if direction in (None, drop["direction"]))

    def xoffs(self) -> int:
        return sum(sum(self.port(host)["xoff_sent"]) for host in HOSTS)


class Bed:
    lab: rocelab.Lab

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = f"conformance-{os.getpid()}"

    def configure(self, *, seed: int = 1, pace: str | None = None, **changes: Any) -> None:
        """Load the default set-up, with these sections replaced, into the lab that is up."""
        path = self.folder / "lab.yml"
        topology = {"kind": "star", "hosts": len(HOSTS), "speed": f"{LINE_MBPS}M"}
        lab = {"name": self.name, "seed": seed, "topology": topology, "config": _CONFIG | changes}
        path.write_text(json.dumps(lab))
        self.lab = rocelab.load_lab(path)
        rocelab.up(self.lab, pace=pace)

    def traffic(
        self,
        source: str,
        target: str,
        priorities: Sequence[int],
        *,
        count: int | None = None,
        for_us: float = 0,
        at_us: float = START_US,
        rate_mbps: int = LINE_MBPS,
        frame_bytes: int = FRAME_BYTES,
    ) -> Stream:
        """The priorities in turn, `count` packets of each or as many as fit in `for_us`."""
        packets = [frames.data(self.lab.address(target), DSCP_OF[each], frame_bytes) for each in priorities]
        if count is None:
            count = int(for_us / frames.wire_us(frame_bytes, rate_mbps) / len(packets))
        return Stream(source, packets, frames.time_text(at_us), f"{rate_mbps}M", count)

    def send(self, *streams: Stream) -> Outcome:
        conf.layers.filter([Ether])  # dissecting IP and UDP too would double the time of the long cases
        try:
            exchange = rocelab.send(self.lab, *streams)
        finally:
            conf.layers.unfilter()
        names = {socket.inet_aton(self.lab.address(host)): host for host in HOSTS}
        seen = []
        for arrival in exchange.arrivals:
            frame = arrival.packet.original
            dscp, ecn = divmod(frame[15], 4)
            seen.append(Seen(names[frame[26:30]], arrival.node, CLASS_OF[dscp], ecn == 3, arrival.time_us))
        return Outcome(seen, exchange.measured)

    def send_raw(self, host: str, packets: Sequence[Packet]) -> None:
        """Past the NIC and with the MAC addresses as given, which `rocelab.send` would replace."""
        sender = str(Path(__file__).with_name("sender.py"))
        lines = "".join(bytes(packet).ljust(60, b"\0").hex() + "\n" for packet in packets)
        rocelab.execute(self.lab, host, [sys.executable, sender], input=lines, text=True).check_returncode()

    def switch_mac(self, host: str) -> str:
        """The source of what the switch routes to that host."""
        stream = self.traffic(HOSTS[HOSTS.index(host) - 1], host, [0], count=1)
        return str(rocelab.send(self.lab, stream).arrivals[0].packet.src)

    def command(self, line: str) -> str:
        done = rocelab.execute(self.lab, SWITCH, line.split(), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"`{line}` failed: {done.stderr or done.stdout}")
        return str(done.stdout)

    def cells(self, line: str, *first: str) -> list[str]:
        """The rest of the first row that begins so in a command's output, or nothing."""
        rows = (row.replace(",", "").split() for row in self.command(line).splitlines())
        return next((row[len(first) :] for row in rows if tuple(row[: len(first)]) == first), [])

    def config_db(self) -> Keys:
        return dict(json.loads(self.command("show runningconfiguration all")))

    @contextmanager
    def blockable(self, host: str) -> Iterator[None]:
        """Lets the host pause lossy queues too. It stands in for disabling a port's transmitter through SAI."""
        self.command(f"config interface pfc asymmetric {port_of(host)} on")
        try:
            yield
        finally:
            self.command(f"config interface pfc asymmetric {port_of(host)} off")

    def capture(self, host: str, *streams: Stream) -> list[Packet]:
        """All frames on the host's link while the streams are sent."""
        path = self.folder / "link.pcap"
        command = [sys.executable, "-m", "rocelab", "capture", self.name, host, "Ethernet0", "--out", str(path)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr is not None
                if not (said := process.stderr.readline()).startswith("Capturing"):
                    raise RuntimeError(f"`rocelab capture` failed: {said}")
                self.send(*streams)
            finally:
                process.send_signal(signal.SIGINT)
        return list(rdpcap(str(path)))


def packets_in(*streams: Stream) -> int:
    return sum(stream.count * len(stream.packets) for stream in streams)


@contextmanager
def live_bed() -> Iterator[Bed]:
    with tempfile.TemporaryDirectory() as folder:
        bed = Bed(Path(folder))
        try:
            bed.configure()
        except rocelab.MachineError as error:
            raise UnavailableError(f"it needs live mode (see `rocelab doctor`): {error}") from None
        try:
            yield bed
        finally:
            rocelab.down(bed.lab)
