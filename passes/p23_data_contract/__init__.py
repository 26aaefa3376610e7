"""External input, and the data files in the repository."""

from . import files, options, values
from .definition import PASS

__all__ = ["PASS", "files", "options", "values"]
