"""The fabric as nodes, ports and links, with its addresses and routes."""
