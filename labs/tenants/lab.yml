# Two tenants, red and blue, in VRFs of their own over EVPN and VXLAN. The switches' files are in fabric/.
# Routing keeps them apart: blue2 has no way to red1. An ACL on leaf2 keeps red5's RoCE out too.
# Buffers and pauses know no tenant: red's incast pauses the spine, and blue's flow waits behind it.
# The two flows that have no way never finish, so the run ends at its time limit, as "unreachable".
format: 1
description: Two tenants cannot reach each other, but one's incast pauses the other
topology: {kind: sonic, files: fabric}
config: {add_qos: pfc-only}
time_limit: 12ms
workload:
  - {name: red-burst, kind: incast, from: red2-4, to: red1, size: 10MB}
  - {name: blue-flow, kind: flow, from: blue2, to: blue1, size: 10MB, start: 1ms}
  - {name: trespass, kind: flow, from: blue2, to: red1, size: 4KB}
  - {name: quarantined, kind: flow, from: red5, to: red1, size: 4KB}
expect:
  outcome: unreachable
  workloads.trespass.completed: false
  workloads.quarantined.completed: false
  workloads.red-burst.drops: 0
  workloads.blue-flow.drops: 0
  workloads.blue-flow.hol_blocked_us: "> 1000"
