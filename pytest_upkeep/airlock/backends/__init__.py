"""The model backends. Each implements the `Backend` protocol of `base`."""
