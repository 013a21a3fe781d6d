"""The rocelab command."""
