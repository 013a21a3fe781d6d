# For --sim only. Each kind of flow control gets a buffer meant for a short cable, and a cable of 2 km.
format: 1
name: 09-failure-credits
description: Too little buffer costs PFC packets, and credits only speed
topology:
  kind: leaf-spine
  leaves: 2
  spines: 1
  hosts_per_leaf: 4
  speed: 100G
  cable: 5m
  links: [{between: [leaf1, spine1], cable: 2km}]
config: {name: credits, extends: credits, asic: trident2, chip: {credit_buffer: 128KiB}}
compare:
  pfc: {extends: pfc-only, asic: trident2, buffer: {cable: 5m}}
  more-credits: {chip: {credit_buffer: 512KiB}}
workload:
  - {name: far, kind: flow, from: host5, to: host1, size: 20MB}
  - {name: near, kind: incast, from: host2-4, to: host1, size: 4MB}
expect:
  compare.pfc.totals.drops: "> 0"
  totals.drops: 0
