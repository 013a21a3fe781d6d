# The fabric is non-blocking, and every host sends to another leaf, so only collisions on the uplinks cost time.
# rocelab compare balancing --vary config.nccl.NCCL_IB_QPS_PER_CONNECTION=1,8 --seeds 20
# rocelab compare balancing --config lossless,adaptive,spray --seeds 20
format: 1
description: ECMP collisions, against more queue pairs, adaptive routing and spraying
topology: {extends: leaf-spine, spines: 4}
workload:
  - name: job
    kind: sendrecv
    hosts: all
    placement: spread
    size: 8MiB
    nccl: {NCCL_MAX_NCHANNELS: 1, NCCL_IB_SPLIT_DATA_ON_QPS: 1}
expect:
  totals.drops: 0
