# Marking starts at a short queue, and slowed senders come back at NVIDIA's default pace.
format: 1
name: 04-ecn-solution
description: "Lesson 4: ECN and DCQCN tuning"
topology: {kind: star, hosts: 7, speed: 100G, cable: 300m}  # long cables give the round trip of a larger fabric
config:
  extends: lossless
  asic: trident3  # 32 MB of buffer
  ecn: {kmin: 100KB, kmax: 400KB, pmax: 20%}
  nic:
    rpg_time_reset: 300  # us between a slowed sender's steps back up
workload:
  - {name: burst, kind: incast, from: host2-7, to: host1, size: 12MB}
  - {name: probe, kind: inference, from: host2, to: host1, requests: 100, rate: 20/ms, size: 4KB, response: 4KB}
expect:
  totals.pause_frames: 0
  workloads.burst.time_us: "< 7400"
  workloads.probe.latency_us.p99: "< 105"
