# Your change, laid over the fabric's config. Give each faulty switch a line with the setting that it should have.
# The line below only shows the form: leaf4 is healthy, and has this already. Other settings look like these:
#   {dscp: {DSCP: CLASS}}                 {pfc: {priorities: [CLASS]}}
#   {ecn: {kmin: SIZE, kmax: SIZE}}       {ets: {QUEUE: WEIGHT}}
#   {buffer: {alpha: 1/N}}                {buffer: {headroom: SIZE}}
switches:
  leaf4: {watchdog: {action: drop}}
