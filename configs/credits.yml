# It has no congestion control, and is for --sim only.
format: 1
description: InfiniBand's link-level credits in place of PFC
extends: pfc-only
chip: {flow_control: credits, credit_buffer: 128KiB}
