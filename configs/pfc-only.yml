format: 1
description: Nothing is lost and nobody slows down, so congestion spreads
extends: lossless
ecn: off
nic: {cc: none}
