"""Analyses of one Python file."""
