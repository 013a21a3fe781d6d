format: 1
description: 16 hosts, oversubscribed 2:1
kind: leaf-spine
leaves: 4
spines: 2
hosts_per_leaf: 4
speed: 100G
cable: 5m
fabric_links: {cable: 40m}
