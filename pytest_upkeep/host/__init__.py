"""Access to the host machine and to external services."""
