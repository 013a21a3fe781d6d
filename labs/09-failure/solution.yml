# The first retry comes just after the routes have converged.
format: 1
name: 09-failure-solution
description: "Lesson 9: link failure, an acceptance test, and credits"
topology: {kind: leaf-spine, leaves: 2, spines: 2, hosts_per_leaf: 2, speed: 100G, cable: 5m}
config:
  extends: lossless
  convergence: 50ms      # from the cut until routes avoid it
  nccl:
    NCCL_IB_TIMEOUT: 14  # 4.096 us x 2^n
    NCCL_IB_RETRY_CNT: 7
    NCCL_IB_QPS_PER_CONNECTION: 4
workload:
  - {name: ring, kind: allreduce, hosts: all, size: 16MB}
faults:
  - {at: 500us, link_down: [leaf1, spine1]}
expect:
  workloads.ring.completed: true
  workloads.ring.time_us: "< 200000"
