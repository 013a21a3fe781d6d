"""FRR's config language, which several switch operating systems route by."""
