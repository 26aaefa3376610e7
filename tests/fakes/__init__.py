"""Loopback imitations of remote services."""
