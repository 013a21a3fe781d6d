# Each group's eight hosts send to the next group. Minimal routes put them all on one global link.
format: 1
description: Minimal routing collapses under group-to-group traffic, and UGAL does not
topology: dragonfly
config:
  name: ugal
  extends: lossless
  chip: {routing: ugal}
compare:
  minimal: {chip: {routing: minimal}}
  valiant: {chip: {routing: valiant}}
workload:
  - {name: shift, kind: permutation, hosts: all, shift: 8, size: 2MB}
expect:
  compare.minimal.workloads.shift.time_us: "> 1280"  # 8 x 2 MB at 100G
  workloads.shift.time_us: "< 640"
  totals.retransmits: 0
