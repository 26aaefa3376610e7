"""Planning, caching and running model reviews."""
