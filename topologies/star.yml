format: 1
description: One switch
kind: star
hosts: 9
speed: 100G
cable: 5m
