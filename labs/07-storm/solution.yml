# The watchdog discards what is sent to the storming NIC, so nothing queues behind it.
format: 1
name: 07-storm-solution
description: "Lesson 7: a pause storm and the watchdog"
topology: {kind: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 3, speed: 100G, cable: 5m}
config:
  extends: pfc-only
  asic: trident2  # 12 MB of buffer
  watchdog: {action: drop, detection: 200ms, restoration: 200ms, poll: 200ms}
workload:
  - {name: burst, kind: incast, from: host4-6, to: host2, size: 10MB}  # over before the storm
  - {name: stuck, kind: flow, from: host4, to: host1, size: 20MB, start: 10ms}
  - {name: bystander, kind: flow, from: host5, to: host2, size: 2MB, start: 1s}
faults:
  - {at: 5ms, pause_storm: host1, for: 2s}
expect:
  workloads.burst.drops: 0
  workloads.bystander.time_us: "< 200"
  workloads.stuck.completed: true
