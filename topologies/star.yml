# One switch.
format: 1
kind: star
hosts: 9
speed: 100G
cable: 5m
