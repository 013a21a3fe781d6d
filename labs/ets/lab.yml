# The sizes are in the ratio of the weights, so the two flows end together.
format: 1
description: Two lossless classes share one port 70 to 30
topology: {extends: star, hosts: 3}
config:
  extends: pfc-only
  dscp: {34: 4}
  pfc: {priorities: [3, 4]}
  ets: {3: 70, 4: 30}
workload:
  - {name: gold, kind: flow, from: host2, to: host1, size: 28MB, dscp: 26}
  - {name: bronze, kind: flow, from: host3, to: host1, size: 12MB, dscp: 34}
expect:
  totals.drops: 0
  workloads.gold.slowdown: "< 1.45"
