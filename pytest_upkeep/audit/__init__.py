"""The deterministic checks: computing verdicts from a repository's files, without a model."""
