"""Notifications: a durable outbox, and a sender process that is independent of any run."""
