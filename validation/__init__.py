"""Sets rocelab beside outside references. `make validate` runs it all, and rewrites the table in the docs."""
