# DSCP 26, DSCP 18 and any other share 70 : 20 : 10, in switches and NICs.
format: 1
description: Compute, storage and in-band traffic on one fabric
extends: lossless
dscp: {18: 2}
pfc: {priorities: [2, 3]}
ecn: {queues: [2, 3]}
ets: {0: 10, 2: 20, 3: 70}
nic:
  ets: {0: 10, 2: 20, 3: 70}
