format: 1
description: Three tiers of 4-port switches, 4 pods, 16 hosts
kind: fat-tree
k: 4
speed: 100G
cable: 5m
