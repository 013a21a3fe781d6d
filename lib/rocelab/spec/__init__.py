"""Lab, topology and config files: reading, merging and validating them."""
