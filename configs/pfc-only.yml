# Nothing is lost and nobody slows down, so congestion spreads as pauses.
format: 1
extends: lossless
ecn: off
nic: {cc: none}
