"""The settings as options of pytest."""

from argparse import Namespace
from typing import Any

import pytest

from ..flags import FLAGS


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("upkeep", "repository maintenance passes")
    for name, (placeholder, text) in FLAGS.items():
        if placeholder:
            action = "append" if placeholder.endswith("...") else "store"
            group.addoption(f"--upkeep-{name}", action=action, metavar=placeholder.removesuffix("..."), help=text)
        else:
            group.addoption(f"--upkeep-{name}", action="store_true", default=None, help=text)


def get_provided_flags(options: Namespace) -> dict[str, Any]:
    values = {name: getattr(options, f"upkeep_{name.replace('-', '_')}") for name in FLAGS}
    return {name: value for name, value in values.items() if value is not None}
