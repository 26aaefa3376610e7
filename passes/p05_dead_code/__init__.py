"""Code that never runs, and names that nothing reads."""

from . import references, statements
from .definition import PASS

__all__ = ["PASS", "references", "statements"]
