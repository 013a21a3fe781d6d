format: 1
description: Plain Ethernet, where a full queue drops and go-back-N pays for it
extends: lossless
pfc: off
ecn: off
watchdog: off
nic: {cc: none}
