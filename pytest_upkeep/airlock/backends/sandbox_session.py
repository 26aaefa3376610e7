"""The sandbox and credential proxy of one call, for the backends that run a program."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ...host.processes import ProcessResult
from ..sandbox import credential_proxy, providers
from ..sandbox.credential_proxy import CredentialProxy, Upstream
from ..sandbox.providers import Sandbox, SandboxSpec
from .base import BackendError, Call, Choice, ServiceResponse, require_normal_exit

WORKING_DIRECTORY = Path("/ws")


def find_program(name: str, install_hint: str) -> Path:
    if not (path := shutil.which(name)):
        raise BackendError(f"{name} is not on PATH. {install_hint}")
    return Path(path).resolve()


def _is_source_directory(path: Path, private_paths: Sequence[Path]) -> bool:
    """Return whether `path` is a private directory outside any installed environment, and so is not mounted."""
    is_installed = any(parent.name == "node_modules" or (parent / "pyvenv.cfg").is_file() for parent in path.parents)
    return path.is_dir() and not is_installed and any(path.is_relative_to(root) for root in private_paths)


@dataclass(frozen=True)
class SandboxSession:
    """One call's sandbox, scratch home directory and credential proxy."""

    choice: Choice
    call: Call
    sandbox: Sandbox
    scratch_directory: Path
    proxy: CredentialProxy | None

    @property
    def url(self) -> str:
        return self.proxy.url if self.proxy else ""

    @property
    def token(self) -> str:
        return self.proxy.token if self.proxy else ""

    @property
    def last_response(self) -> ServiceResponse | None:
        return self.proxy.last_exchange if self.proxy else None

    @property
    def working_directory(self) -> Path:
        return self.sandbox.get_working_directory(
            SandboxSpec(self.call.tree, self.scratch_directory, WORKING_DIRECTORY)
        )

    def run(self, argv: Sequence[str], mounts: Sequence[Path], env: Mapping[str, str]) -> ProcessResult:
        call, private_paths = self.call, self.choice.private
        mounts = [path for path in mounts if not _is_source_directory(path, private_paths)]
        mounts += [Path(path).expanduser() for path in self.choice.settings.mounts]
        proxy_address = self.proxy.address if self.proxy else None
        is_writable = call.role == "edit"
        spec = SandboxSpec(
            call.tree, self.scratch_directory, WORKING_DIRECTORY, is_writable, mounts, env, proxy_address, private_paths
        )
        try:
            process = self.sandbox.run(spec, argv, call.process_limits, call.prompt)
        finally:
            call.windows = self.proxy.quota_windows if self.proxy else ()
            call.may_have_usage = not self.proxy or self.proxy.has_successful_response
        require_normal_exit(self.choice.name, call, process)
        return process


@contextmanager
def open_session(choice: Choice, call: Call, upstream: Upstream | None) -> Iterator[SandboxSession]:
    sandbox = providers.find_sandbox(choice.settings.sandbox)
    with (
        providers.temporary_directory() as scratch_directory,
        credential_proxy.start_proxy(upstream, sandbox, call.process_limits) if upstream else nullcontext() as proxy,
    ):
        yield SandboxSession(choice, call, sandbox, scratch_directory, proxy)
