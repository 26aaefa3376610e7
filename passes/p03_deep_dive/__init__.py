"""Code that is wrong: it crashes, or does something other than it says."""

from . import calls, expressions, members, names, quoting, scripts, state, strings
from .definition import PASS

__all__ = ["PASS", "calls", "expressions", "members", "names", "quoting", "scripts", "state", "strings"]
