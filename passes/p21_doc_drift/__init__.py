"""Docstrings and comments that contradict the code."""

from . import names, signatures
from .definition import PASS

__all__ = ["PASS", "names", "signatures"]
