# A balanced Dragonfly at its largest: one link between any two groups.
format: 1
description: 9 groups of 4 routers, 72 hosts
kind: dragonfly
hosts_per_router: 2
routers_per_group: 4
global_links: 2
speed: 100G
cable: 5m
global: {cable: 40m}
