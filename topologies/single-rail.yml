format: 1
description: As rail, with all NICs of a server on one leaf
extends: rail
rails: 1
