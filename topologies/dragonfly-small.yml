# The smallest Dragonfly that has a third group.
format: 1
description: Six routers in a ring, with a host each
kind: dragonfly
hosts_per_router: 1
routers_per_group: 2
global_links: 1
speed: 100G
cable: 5m
global: {cable: 40m}
