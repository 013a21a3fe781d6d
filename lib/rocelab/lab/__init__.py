"""From a lab file to a result."""
