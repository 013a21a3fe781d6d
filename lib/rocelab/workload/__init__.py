"""The driver: traffic patterns, their frames, and their place in the engine's graph."""
