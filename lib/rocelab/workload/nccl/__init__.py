"""Collectives as NCCL's Simple protocol puts them on the network."""
