# The fabric as it is once solution-fix.yml has been pushed.
format: 1
name: 10-capstone-solution
description: "Lesson 10: find three faults, rehearse the fix and push it"
topology:
  kind: leaf-spine
  leaves: 4
  spines: 1
  hosts_per_leaf: 4
  host_links: {speed: 100G, cable: 5m}
  fabric_links: {speed: 400G, cable: 40m}
config:
  extends: as-built.yml
  switches:
    leaf1: {ecn: {kmin: 400KB, kmax: 1600KB}}
    leaf2: {dscp: {26: 3}}
    leaf3: {buffer: {alpha: 1/16}}
workload:
  - {name: burst1, kind: incast, from: host13-15, to: host1, size: 16MB}
  - {name: red, kind: flow, from: host16, to: host2, size: 16MB}
  - {name: green, kind: incast, from: host13-15, to: host5, size: 16MB, start: 10ms}
  - {name: burst2, kind: incast, from: host13-15, to: host9, size: 16MB, start: 20ms}
  - {name: blue, kind: flow, from: host16, to: host10, size: 16MB, start: 20ms}
expect:
  workloads.red.hol_blocked_us: 0
  workloads.green.drops: 0
  workloads.blue.hol_blocked_us: 0
  totals.drops: 0
