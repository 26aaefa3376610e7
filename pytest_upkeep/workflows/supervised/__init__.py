"""Supervised runs: recipes of journalled stages, and the commands that inspect and control a run."""
