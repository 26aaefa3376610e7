"""What is left behind when code fails or is interrupted."""

from . import python, shell
from .definition import PASS

__all__ = ["PASS", "python", "shell"]
