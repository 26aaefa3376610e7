"""The ledger: a private SQLite database of runs, verdicts and findings."""
