# Shared, the checkpoint takes its ETS share of each NIC from the gradients.
# rocelab compare checkpoint --vary topology.storage.shared=true,false
format: 1
description: A checkpoint burst beside training, on a shared fabric or on a storage network of its own
topology: {extends: three-networks, storage: {shared: true}}
config: converged
workload:
  - {name: job, kind: training, hosts: all, forward: 100us, overlap: false, data: {size: 32MB}}
  - {name: save, kind: checkpoint, from: server1-4, to: storage1-2, size: 10MB, start: 300us, dscp: 18}
  - {name: logs, kind: incast, from: server1-4, to: inband1, size: 100KB, dscp: 0}
expect:
  totals.drops: 0
