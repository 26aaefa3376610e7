"""The three inputs of a command, as its entry point and the hooks receive them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..host.git import Git
from ..settings import Settings
from .configuration import Configuration, load_configuration
from .run_state import WRITER_LOCK, RunState


@dataclass(frozen=True)
class Workspace:
    """Leaving its `with` block closes the ledger and releases the lock. Pass a function only the parts that it uses."""

    configuration: Configuration
    git: Git
    run_state: RunState

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.run_state.resources.close()

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def root(self) -> Path:
        return self.git.root

    def with_tree(self, git: Git) -> Self:
        """Return this run's workspace for another work tree. Its results do not reach the stored ledger."""
        return replace(self, git=git, run_state=self.run_state.fork())


def open_workspace(
    directory: Path,
    flags: Mapping[str, Any] | None = None,
    command: str = "audit",
    *,
    defaults: Mapping[str, Any] | None = None,
    lock_name: str = WRITER_LOCK,
    read_repository_settings: bool = True,
) -> Workspace:
    """Start a run of `command` in the repository that contains `directory`."""
    git = Git(directory)
    configuration = load_configuration(
        git.root, flags or {}, defaults, read_repository_settings=read_repository_settings
    )
    return create_workspace(configuration, git, command, lock_name)


def create_workspace(configuration: Configuration, git: Git, command: str, lock_name: str = WRITER_LOCK) -> Workspace:
    """Start a run of `command` with a configuration that is already loaded."""
    settings = configuration.settings
    state_directory = Path(settings.state or git.common_directory / "upkeep").expanduser().absolute()
    return Workspace(configuration, git, RunState(state_directory, settings, command, lock_name))
