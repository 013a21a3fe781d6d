# These are the defaults, so a config need only name what it changes.
format: 1
description: ECN and DCQCN slow the senders, and PFC catches what they miss
asic: tomahawk3
mtu: 9100
dscp: {24: 3, 26: 3, 48: 6}  # DSCP to class; all others go to class 0
pfc: {priorities: [3]}
buffer:
  alpha: 1/16                # a lossless port may hold this share of the free buffer, then it pauses
  lossy_alpha: 1/8           # a lossy queue may hold this share, then it drops
  headroom: auto             # from each port's speed, cable and MTU
  shared_headroom: off
ecn: {kmin: 400KB, kmax: 1600KB, pmax: 20%, queues: [3]}
ets: {0: 50, 3: 50, 6: strict}  # CNPs go first
watchdog: {action: drop, detection: 200ms, restoration: 200ms, poll: 200ms}
nic: {cc: dcqcn, mtu: 4096, dscp: 26}
