"""Workflows built on the audit and the repair loop. They modify clones, never the checkout."""
