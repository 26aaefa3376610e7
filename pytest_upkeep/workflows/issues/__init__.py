"""Filing findings as GitHub issues, and fixing issues with pull requests."""
