# Plain Ethernet: a full queue drops, and go-back-N pays for it.
format: 1
extends: lossless
pfc: off
ecn: off
watchdog: off
nic: {cc: none}
