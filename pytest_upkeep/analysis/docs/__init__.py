"""Analyses of documentation, comments and docstrings."""
