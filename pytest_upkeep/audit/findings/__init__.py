"""Finding identity, state, renames and the baseline."""
