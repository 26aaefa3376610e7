"""The templates that `upkeep init` copies."""
