"""Switch operating systems: their files, tables and commands."""
