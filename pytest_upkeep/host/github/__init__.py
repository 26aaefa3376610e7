"""GitHub: the REST API, the git remote, and sanitizing of posted text."""
