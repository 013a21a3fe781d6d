# InfiniBand's link-level credits in place of PFC, with no congestion control. For --sim only.
format: 1
extends: pfc-only
chip: {flow_control: credits, credit_buffer: 128KiB}
