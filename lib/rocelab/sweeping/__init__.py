"""Runs many trials of one lab: on this machine or a cluster, and only once each."""
