"""The immutable configuration of one command."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from ..settings import Settings, load_settings


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    flags: Mapping[str, Any]  # the options on the command line, keyed like the settings
    root: Path  # the tree that supplies the settings, conftest, guidance, ignore file and baseline

    def override(self, **values: Any) -> Self:
        """Return a copy in which the named settings have `values`."""
        return replace(self, settings=structs.replace(self.settings, **values))


def load_configuration(
    root: Path,
    flags: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
    *,
    read_repository_settings: bool = True,
) -> Configuration:
    """Load the settings for the tree at `root`. `defaults` apply wherever no file, variable or flag sets a value."""
    return Configuration(load_settings(root if read_repository_settings else None, flags, defaults), flags, root)
