# Routes avoid the dead link after 2 ms, but what was sent into it is missed only when its ACK times out.
# Try NCCL's default timeout: --set config.nccl.NCCL_IB_TIMEOUT=20.
format: 1
description: A link fails under an all-reduce; recovery waits for the ACK timeout, not for BGP
topology: {extends: leaf-spine, leaves: 2, hosts_per_leaf: 2}
config:
  extends: lossless
  convergence: 2ms
  nccl: {NCCL_IB_TIMEOUT: 14, NCCL_IB_QPS_PER_CONNECTION: 2}  # 67 ms
workload:
  - {name: ring, kind: allreduce, hosts: all, size: 16MB}
faults:
  - {at: 500us, link_down: [leaf1, spine1], for: 20ms}
expect:
  faults.0.recovery_us: "< 70000"
