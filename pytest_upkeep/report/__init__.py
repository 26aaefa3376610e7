"""Renders a run for the terminal, for CI and as report files."""
