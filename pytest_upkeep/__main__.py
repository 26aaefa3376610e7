"""`python -m pytest_upkeep`: the `upkeep` command, for callers that cannot rely on PATH."""

from .cli.main import console

raise SystemExit(console())
