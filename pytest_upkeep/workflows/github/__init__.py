"""Publishing a workflow's results on GitHub."""
