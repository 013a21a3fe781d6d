# The answer to fix.yml.
switches:
  leaf1: {ecn: {kmin: 400KB, kmax: 1600KB}}  # it marked only far above the pause threshold
  leaf2: {dscp: {26: 3}}                     # it put RoCE in the lossy class 0
  leaf3: {buffer: {alpha: 1/16}}             # it paused before its queue reached Kmin
