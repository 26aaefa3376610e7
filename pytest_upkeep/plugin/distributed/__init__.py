"""Running reviews on xdist workers."""
