"""Errors in pages, comments and messages."""

from . import links, markup, wording
from .definition import PASS

__all__ = ["PASS", "links", "markup", "wording"]
