# Each data packet takes the emptiest next hop, and the NICs put them in order. Stock SONiC cannot be told to do this.
format: 1
extends: lossless
chip: {balancing: adaptive}
