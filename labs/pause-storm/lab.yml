# host1's NIC has stopped reading and pauses its leaf without end. The bystander is stuck behind that
# until the watchdog drops host1's traffic. With --set config.watchdog=off it never finishes.
format: 1
description: A stuck NIC freezes the fabric until the PFC watchdog steps in
topology: {extends: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 2}
config:
  extends: pfc-only
  nic: {timeout: 16}  # 268 ms
  hosts:
    host1: {rx_rate: 0}
workload:
  - {name: doomed, kind: flow, from: host3, to: host1, size: 20MB}
  - {name: bystander, kind: flow, from: host4, to: host2, size: 2MB, start: 2ms}
expect:
  outcome: qp_failed
  totals.watchdog_storms: ">= 1"
  workloads.bystander.completed: true
