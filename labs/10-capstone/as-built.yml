# The capstone's three faults are below. Find them with `show` commands instead.
format: 1
extends: lossless
switches:
  leaf1: {ecn: {kmin: 40MB, kmax: 50MB}}
  leaf2: {dscp: {26: 0}}
  leaf3: {buffer: {alpha: 1/256}}
