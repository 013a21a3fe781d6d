format: 1
description: An all-to-all on the 72 hosts of a Dragonfly
topology: dragonfly
workload:
  - {name: experts, kind: alltoall, hosts: all, size: 1152KiB}  # 16 KiB for each pair
expect:
  totals.drops: 0
