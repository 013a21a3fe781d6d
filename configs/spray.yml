# Each data packet takes a path of its own, and the NICs put them in order. Stock SONiC cannot be told to do this.
format: 1
extends: lossless
chip: {balancing: spray}
