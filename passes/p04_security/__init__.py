"""Committed secrets, injection, and disabled protections."""

from . import credentials, injection, protections, secrets, workflows
from .definition import PASS

__all__ = ["PASS", "credentials", "injection", "protections", "secrets", "workflows"]
