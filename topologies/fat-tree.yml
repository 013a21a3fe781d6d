# The textbook three-tier tree of 4-port switches: 4 pods, 20 switches, 16 hosts.
format: 1
kind: fat-tree
k: 4
speed: 100G
cable: 5m
