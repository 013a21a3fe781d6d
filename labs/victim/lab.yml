# An all-reduce, then an incast on host1. The victim goes to host2 and never touches host1's port,
# but it shares a spine's link to leaf1 with the incast. With ECN it is no longer blocked; it still
# shares that link, so it stays somewhat slower than alone.
format: 1
description: An incast blocks a bystander under PFC alone; ECN relieves it
topology: leaf-spine
config: lossless
compare:
  pfc-alone: pfc-only
workload:
  - {name: ring, kind: allreduce, hosts: host1-16, size: 4MB}
  - {name: burst, kind: incast, from: host5-12, to: host1, size: 10MB, after: ring}
  - {name: victim, kind: flow, from: host13, to: host2, size: 10MB, after: ring, start: 1500us}
expect:
  compare.pfc-alone.totals.drops: 0
  compare.pfc-alone.workloads.victim.hol_blocked_us: "> 500"
  totals.drops: 0
  workloads.victim.hol_blocked_us: 0
