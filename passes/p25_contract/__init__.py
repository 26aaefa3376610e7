"""Docs, help text and manifests, compared with the code."""

from . import commands, manifests, pages
from .definition import PASS

__all__ = ["PASS", "commands", "manifests", "pages"]
