"""Code that is correct only while nothing else runs concurrently."""

from . import awaits, races, tasks
from .definition import PASS

__all__ = ["PASS", "awaits", "races", "tasks"]
