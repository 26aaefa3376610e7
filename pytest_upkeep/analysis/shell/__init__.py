"""Analyses of one shell script."""
