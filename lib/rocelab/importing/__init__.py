"""From the files of real switches, and containerlab files, to a fabric."""
