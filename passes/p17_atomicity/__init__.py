"""Writes that leave a corrupt file when they are interrupted."""

from . import python, shell
from .definition import PASS

__all__ = ["PASS", "python", "shell"]
