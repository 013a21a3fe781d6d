# A packet changes priority on its global link, so no buffer waits for itself.
format: 1
name: 08-deadlock-solution
description: "Lesson 8: Dragonfly, deadlock and virtual channels"
topology:
  kind: dragonfly
  groups: 3
  routers_per_group: 2
  hosts_per_router: 1
  global_links: 1
  speed: 100G
  cable: 5m
  global: {cable: 40m}
config:
  extends: pfc-only
  asic: trident2  # 12 MB of buffer
  channels: 2
  watchdog: off
  nic: {timeout: 16}  # 268 ms
workload:
  - {name: round, kind: permutation, hosts: all, shift: 2, size: 40MB}
expect:
  outcome: finished
  deadlocks: 0
  totals.drops: 0
  totals.pause_frames: "> 0"  # a run without pauses proves nothing about deadlock
