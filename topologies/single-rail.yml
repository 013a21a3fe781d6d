# The switches and servers of `rail`, with all NICs of a server on one leaf.
format: 1
extends: rail
rails: 1
