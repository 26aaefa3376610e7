"""Analyses of manifests, and of code across files."""
