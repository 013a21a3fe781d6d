# Try --set config=lossy, or --set config=pfc-only --set config.buffer.headroom=10KB.
format: 1
description: Eight senders into one port of one switch
topology: star
config: lossless
workload:
  - {name: burst, kind: incast, from: host2-9, to: host1, size: 10MB}
expect:
  totals.drops: 0
