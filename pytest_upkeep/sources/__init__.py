"""Parsed, masked views of a file: what a rule is given."""
