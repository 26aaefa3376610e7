"""Tests that cannot fail, or never run."""

from . import assertions, collection
from .definition import PASS

__all__ = ["PASS", "assertions", "collection"]
