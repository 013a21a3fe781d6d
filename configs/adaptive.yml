# The NICs put the packets in order. Stock SONiC cannot be told to do this.
format: 1
description: Each data packet takes the emptiest next hop
extends: lossless
chip: {balancing: adaptive}
