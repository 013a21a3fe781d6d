# The compute fabric of a DGX SuperPOD H100 with four scalable units.
# NVIDIA's own has 127 servers, and its fabric manager on the last one's ports.
format: 1
description: 1,024 GPUs, 32 leaves, 16 spines
kind: rail
servers: 128
speed: 400G
cable: 5m
fabric_links: {cable: 30m}
