# With `shared: true`, that traffic crosses the compute fabric.
format: 1
description: Servers with a storage and an in-band NIC too
kind: rail
servers: 4
servers_per_unit: 4
gpus_per_server: 2
speed: 100G
cable: 5m
storage: {hosts: 2, speed: 400G}
inband: {hosts: 1, speed: 25G}
