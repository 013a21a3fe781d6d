# The switches mark and the NICs slow down, so the queue stays below the pause threshold.
format: 1
name: 03-victim-solution
description: "Lesson 3: head-of-line blocking and congestion spreading"
topology:
  kind: leaf-spine
  leaves: 3
  spines: 1
  hosts_per_leaf: 4
  host_links: {speed: 100G, cable: 5m}
  fabric_links: {speed: 400G, cable: 40m}
config:
  extends: lossless
  ecn: {kmin: 400KB, kmax: 1600KB, pmax: 20%}
  nic: {cc: dcqcn}
workload:
  - {name: burst, kind: incast, from: [host5-7, host9-10], to: host1, size: 16MB}
  - {name: victim, kind: flow, from: host8, to: host2, size: 10MB, start: 1500us}
expect:
  totals.drops: 0
  workloads.victim.hol_blocked_us: 0
  workloads.victim.slowdown: "< 1.1"
