"""The configuration for a pull request, which is read from its base commit and never from its head."""

import os
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...audit.configuration import load_configuration
from ...audit.workspace import Workspace
from ...host.github.client import GitHubClient
from ...host.github.models import PullRequest
from ...host.paths import escape_path
from ..clone import acquire_clone
from ..specialist_review import FULL_SCOPE_OVERRIDES, SPECIALIST_DEFAULTS


def load_base_configuration(workspace: Workspace, github: GitHubClient, pull: PullRequest) -> Workspace:
    """Return `workspace` with the settings, conftest, guidance and baseline of the base commit of `pull`."""
    github.remote.fetch_commits(pull.base.sha)
    run_state = workspace.run_state
    clone = run_state.resources.enter_context(acquire_clone(run_state.work_directory, workspace.git, pull.base.sha))
    base_root = clone.git.root
    configuration = load_configuration(base_root, workspace.configuration.flags, SPECIALIST_DEFAULTS)
    run_state.revision = pull.head.sha
    settings = configuration.settings
    tracked_paths = set(workspace.git.read_fields("ls-files", "-z"))

    def redirect_to_base(argument: str) -> str:
        """If `argument` names a repository file, such as an agent script or a prompt, return the base's copy."""
        absolute_path = Path(os.path.abspath(os.path.expanduser(argument)))
        for path in (absolute_path, absolute_path.parent.resolve() / absolute_path.name):
            if path.is_relative_to(workspace.root):
                relative_path = path.relative_to(workspace.root)
                if escape_path(str(relative_path)) in tracked_paths or os.path.isfile(base_root / relative_path):
                    return str(base_root / relative_path)
        return argument

    command = settings.command
    with suppress(ValueError):  # the backend's gate reports invalid quoting
        program, *arguments = shlex.split(command)
        if "/" in program:
            program = redirect_to_base(program)
        command = shlex.join([program, *map(redirect_to_base, arguments)])
    prompt_file = redirect_to_base(settings.prompt_file)
    configuration = configuration.override(command=command, prompt_file=prompt_file, slice="", **FULL_SCOPE_OVERRIDES)
    return replace(workspace, configuration=configuration)
