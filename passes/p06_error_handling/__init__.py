"""Failures that are ignored, or that lose their cause as they propagate."""

from . import handlers, processes, scripts
from .definition import PASS

__all__ = ["PASS", "handlers", "processes", "scripts"]
