"""Source of the compiled engine. `_core.pyx` includes these modules; they never run interpreted."""
