"""report.html: a run, or several beside each other, as one file that opens offline."""
