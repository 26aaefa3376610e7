"""Taint tracking for Python: `summaries` describes each file, and `flows` joins the descriptions across files."""
