# The NICs put the packets in order. Stock SONiC cannot be told to do this.
format: 1
description: Each data packet takes a path of its own
extends: lossless
chip: {balancing: spray}
