# That model's DCQCN preset, for 100G links of 1 us.
# Its frames are smaller than real ones, so this is for --sim only. For PFC alone, set nic.cc=none.
format: 1
description: The parameters of the ns-3 model that came with the HPCC paper
frames: {headers: 48, reth: 0, ack: 60, cnp: 60, gap: 0}
chip: {cell: 1, buffer: 32MiB, pause_reaction: 0}
buffer: {alpha: 1/8, headroom_time: 3us, reserved: 4096, xon_offset: 3072}
ecn: {kmin: 400KB, kmax: 1600KB, pmax: 20%}
watchdog: off
nic:
  mtu: 1000
  pause_reaction: 0
  min_time_between_cnps: 0           # it flags the ACK of every marked packet
  rate_to_set_on_first_cnp: 1600000  # so the first one leaves the rate alone
  dce_tcp_g: 1020                    # g = 1/256
  rpg_min_dec_fac: 0
  rpg_byte_reset: 0
  rpg_min_rate: 1000
  rpg_ai_rate: 20
  rpg_hai_rate: 200
