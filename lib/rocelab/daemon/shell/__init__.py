"""The commands inside a node. They run in the lab process; `agent.py` only relays them."""
