# Compute (DSCP 26), storage (18) and in-band traffic (any other) on one fabric, shared 70 : 20 : 10 by switches and NICs.
format: 1
extends: lossless
dscp: {18: 2}
pfc: {priorities: [2, 3]}
ecn: {queues: [2, 3]}
ets: {0: 10, 2: 20, 3: 70}
nic:
  ets: {0: 10, 2: 20, 3: 70}
