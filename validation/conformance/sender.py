"""Runs inside a host, and writes the frames on its standard input (hex, one a line) to its wire unchanged."""

import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("Ethernet0", 0))
        for line in sys.stdin:
            wire.send(bytes.fromhex(line))
