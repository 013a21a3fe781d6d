# Inference is small and goes first; training and storage share the rest 3 to 1.
format: 1
name: 05-ets-solution
description: "Lesson 5: ETS with training, storage and inference"
topology: {kind: leaf-spine, leaves: 2, spines: 1, hosts_per_leaf: 3, speed: 100G, cable: 5m}
config:
  extends: pfc-only
  dscp: {18: 2, 26: 3, 34: 4}     # storage, training, inference
  pfc: {priorities: [2, 3, 4]}
  ets: {2: 25, 3: 75, 4: strict}  # by queue: a weight, or strict
workload:
  - {name: train, kind: training, hosts: [host1, host4], steps: 5, forward: 20us, overlap: false, data: {size: 12MB}}
  - {name: save, kind: checkpoint, from: host2, to: host5, size: 12MB, dscp: 18}
  - name: chat
    kind: inference
    from: host3
    to: host6
    requests: 200
    rate: 80/ms
    size: 16KB
    response: 4KB
    service: 20us
    dscp: 34
expect:
  totals.drops: 0
  workloads.train.steps_us.0: "< 1700"  # the step that meets the checkpoint
  workloads.save.time_us: "< 4500"
  workloads.chat.latency_us.p99: "< 50"
