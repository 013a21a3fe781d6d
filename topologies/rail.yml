# A server's nth NIC goes to its unit's nth leaf.
format: 1
description: Two scalable units of four servers with four GPUs
kind: rail
servers: 8
servers_per_unit: 4
gpus_per_server: 4
speed: 400G
cable: 5m
