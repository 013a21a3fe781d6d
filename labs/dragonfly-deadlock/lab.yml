# Six routers in a ring, and every host sends two hops round it. With one channel each link's buffer waits
# for the next one's, which `rocelab check dragonfly-deadlock --set config.channels=1` predicts.
format: 1
description: PFC deadlocks on a Dragonfly with one channel, and not with enough of them
topology: dragonfly-small
config:
  name: three-channels
  extends: pfc-only
  buffer: {alpha: 1/128}
  nic: {timeout: 16}  # 268 ms
compare:
  one-channel: {channels: 1, watchdog: off}
  watchdog: {channels: 1}
workload:
  - {name: round, kind: permutation, hosts: all, shift: 2, size: 10MB}
expect:
  compare.one-channel.outcome: deadlocked
  compare.watchdog.totals.watchdog_storms: ">= 1"
  deadlocks: 0
  totals.drops: 0
