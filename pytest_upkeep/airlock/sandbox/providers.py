"""Sandbox providers: run a program with access to only the paths and the proxy in a `SandboxSpec`."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from ...errors import UpkeepError
from ...host import processes
from ...host.processes import ProcessLimits, ProcessResult
from . import toolchain
lazy from . import port_forwarder

FORWARDER_PORT = 8099
INSTALL_HINT = (
    "Install bubblewrap (Linux) or Anthropic's srt (macOS), or use --upkeep-backend=openai, which needs neither."
)
NAMESPACES_HINT = (
    "User namespaces are probably restricted. On Ubuntu 24.04 and later, give bwrap an AppArmor profile or run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in Docker, run with "
    "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
)

_FORWARDER_SCRIPT = "/run/port_forwarder.py"  # inside the sandbox
_PROXY_SOCKET = "/run/model"  # inside the sandbox
_SYSTEM_DIRECTORIES = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_ETC_ENTRIES = ("alternatives", "ld.so.cache", "passwd", "group", "hosts", "localtime", "mime.types", "ssl/certs")


class SandboxError(UpkeepError):
    """No sandbox is installed, or the installed one does not work."""


@dataclass(frozen=True)
class SandboxSpec:
    """The files, environment and network access of one sandboxed program."""

    tree: Path  # a copy of the repository, and the working directory
    home: Path  # writable, and at the same path inside the sandbox
    mount_point: Path  # the path of `tree` inside a sandbox that supports bind mounts
    is_writable: bool = False
    mounts: Sequence[Path] = ()  # read-only, each at its own path
    env: Mapping[str, str] = field(default_factory=dict)
    proxy_address: Path | int | None = None  # a socket or a loopback port; see `Sandbox.uses_unix_socket`
    hidden_paths: Sequence[Path] = ()  # hidden even inside a system directory, such as /usr/src/app

    @cached_property
    def private_directories(self) -> list[Path]:
        return [
            path.resolve()
            for path in (Path.home(), *self.hidden_paths)
            if path.is_dir() and str(path) not in ("/", *_SYSTEM_DIRECTORIES)
        ]


class Sandbox:
    """A provider, which wraps a command line in a call to its `program`."""

    name = ""
    uses_unix_socket = True  # whether the credential proxy listens on a Unix socket instead of a loopback port
    supports_nesting = True  # whether a sandboxed program can start another sandbox

    def __init__(self, program: str) -> None:
        self._program = program

    def get_working_directory(self, spec: SandboxSpec) -> Path:
        """Return the path of `spec.tree` inside the sandbox."""
        return spec.mount_point

    def _build_command(self, spec: SandboxSpec, argv: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def run(self, spec: SandboxSpec, argv: Sequence[str], limits: ProcessLimits, stdin: str = "") -> ProcessResult:
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(spec.home), "LANG": "C.UTF-8"}
        (spec.home / "tmp").mkdir(exist_ok=True)  # a subdirectory, because Codex rejects a home under TMPDIR
        env |= {"TMPDIR": str(spec.home / "tmp"), "PYTHONDONTWRITEBYTECODE": "1", **spec.env}
        return processes.run_process(self._build_command(spec, argv), limits, cwd=spec.tree, env=env, stdin=stdin)

    def verify_isolation(self) -> None:
        """Raise `SandboxError` unless a program can start and read its tree, and cannot read a file outside it."""
        with temporary_directory() as tree, temporary_directory() as home, temporary_directory() as outside:
            for directory in (tree, outside):
                (directory / "probe").write_text(directory.name, encoding="utf-8")
            spec = SandboxSpec(tree, home, Path("/ws"))
            result = self.run(spec, ["/bin/sh", "-c", 'cat probe "$0"', str(outside / "probe")], ProcessLimits(30))
        if result.stdout != tree.name:
            details = result.stderr.strip()[-300:] or "no output"
            raise SandboxError(f"{self.name} does not work here: {details}. {NAMESPACES_HINT}")


class Bubblewrap(Sandbox):
    name = "bubblewrap"

    def _build_command(self, spec: SandboxSpec, argv: Sequence[str]) -> list[str]:
        # Root keeps its capabilities unless they are dropped, and Codex's own sandbox cannot nest under uid 0.
        options = ["--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"]
        options += ["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for path in (*_SYSTEM_DIRECTORIES, *(f"/etc/{name}" for name in _ETC_ENTRIES)):
            if os.path.islink(path):
                options += ["--symlink", os.readlink(path), path]
            else:
                options += ["--ro-bind-try", path, path]
        mounts = list(spec.mounts)
        if spec.proxy_address:
            python = os.path.realpath(sys.executable)
            mounts += toolchain.find_program_mounts(python)
            options += ["--ro-bind", port_forwarder.__file__, _FORWARDER_SCRIPT]
            options += ["--ro-bind", str(spec.proxy_address), _PROXY_SOCKET]
            argv = [python, "-IS", _FORWARDER_SCRIPT, str(FORWARDER_PORT), _PROXY_SOCKET, *argv]
        options += self._build_mount_options(mounts, spec)
        if not spec.is_writable:
            options += ["--remount-ro", str(spec.mount_point)]
        return [self._program, *options, "--chdir", str(spec.mount_point), "--", *argv]

    def _build_mount_options(self, mounts: Sequence[Path], spec: SandboxSpec) -> list[str]:
        """Return the options for `mounts` and the directories of `spec`, with each parent before its children."""
        resolved = _resolve_mounts(mounts, spec)
        symlinks = _find_missing_symlinks(mounts, resolved, spec)
        entries = [(path, ["--tmpfs", str(path)]) for path in spec.private_directories if _is_system_path(path)]
        entries += [(path, ["--ro-bind", str(path), str(path)]) for path in resolved if _needs_mount(path, spec)]
        entries += [(path, ["--symlink", os.readlink(path), str(path)]) for path in symlinks]
        entries.append((spec.home, ["--bind", str(spec.home), str(spec.home)]))
        entries.append((spec.mount_point, ["--bind", str(spec.tree), str(spec.mount_point)]))
        return [argument for _, arguments in sorted(entries) for argument in arguments]


class Srt(Sandbox):
    """Anthropic's sandbox runtime. It hides directories instead of building a new root, so it cannot move the tree."""

    name = "srt"
    uses_unix_socket = False
    supports_nesting = False

    def get_working_directory(self, spec: SandboxSpec) -> Path:
        return spec.tree

    def _build_command(self, spec: SandboxSpec, argv: Sequence[str]) -> list[str]:
        allowed_domains = [f"127.0.0.1:{spec.proxy_address}"] if spec.proxy_address else []
        policy = {
            "network": {"allowedDomains": allowed_domains, "deniedDomains": []},
            "filesystem": self._build_filesystem_policy(spec),
        }
        policy_file = spec.home / "srt.json"
        policy_file.unlink(missing_ok=True)
        policy_file.write_bytes(msgspec.json.encode(policy))
        variables = ["NO_PROXY=", "no_proxy=", f"TMPDIR={spec.home}/tmp", f"CLAUDE_CODE_TMPDIR={spec.home}/tmp"]
        return [self._program, "--settings", str(policy_file), "-c", shlex.join(["env", *variables, *argv])]

    def _build_filesystem_policy(self, spec: SandboxSpec) -> dict[str, list[str]]:
        private_paths = {"/home", "/Users", "/root", "/mnt", "/media", "/Volumes", "/srv", "/var/folders", "/tmp"}
        private_paths |= {*map(str, spec.private_directories), tempfile.gettempdir(), str(spec.mount_point)}
        denied = {Path(path).resolve() for path in private_paths if os.path.exists(path)}
        srt_package = Path(self._program).resolve().parent.parent
        mounts = [*spec.mounts, srt_package, *toolchain.find_program_mounts("node")]
        resolved = _resolve_mounts(mounts, spec)
        symlink_directories = _find_symlink_directories(mounts, resolved, denied, spec)
        siblings = (entry for directory in symlink_directories for entry in directory.iterdir())
        denied |= {entry for entry in siblings if not entry.is_symlink() and entry not in resolved}
        writable = [spec.home, spec.tree] if spec.is_writable else [spec.home]
        return {
            "denyRead": sorted(map(str, denied)),
            "allowRead": [str(path) for path in (spec.tree, spec.home, *resolved, *symlink_directories)],
            "allowWrite": [str(path) for path in writable],
            "denyWrite": [],
        }


def _is_system_path(path: Path) -> bool:
    return any(path.is_relative_to(directory) for directory in _SYSTEM_DIRECTORIES)


def _needs_mount(path: Path, spec: SandboxSpec) -> bool:
    """Return whether `path` is outside the system directories, or inside a directory that is mounted over."""
    return not _is_system_path(path) or any(map(path.is_relative_to, (*spec.private_directories, spec.mount_point)))


def _select_mounts(mounts: Sequence[Path], spec: SandboxSpec) -> list[Path]:
    """Return the outermost existing `mounts`, except those that expose a private directory or shadow a copied file."""
    selected: list[Path] = []
    protected_directories = (*spec.private_directories, spec.mount_point)
    for path in sorted({Path(os.path.abspath(path)) for path in mounts}):
        is_nested = bool(selected) and path.is_relative_to(selected[-1])
        if is_nested or not path.exists():
            continue
        if any(directory.is_relative_to(path) for directory in protected_directories):
            continue
        if path.is_relative_to(spec.mount_point) and _is_in_copy(spec.tree / path.relative_to(spec.mount_point)):
            continue
        selected.append(path)
    return selected


def _resolve_mounts(mounts: Sequence[Path], spec: SandboxSpec) -> list[Path]:
    """Return the real paths to bind. A path in the checkout also keeps its name: a symlink would modify the copy."""
    permitted = _select_mounts(mounts, spec)
    in_checkout = [path for path in permitted if path.is_relative_to(spec.mount_point)]
    return _select_mounts([*in_checkout, *(path.resolve() for path in permitted)], spec)


def _find_missing_symlinks(mounts: Sequence[Path], resolved: Sequence[Path], spec: SandboxSpec) -> list[Path]:
    """Return the symlinks that lead to `mounts` and that no bind mount provides. A symlink exposes no content."""
    system_files = (Path("/etc", name) for name in _ETC_ENTRIES)
    bound = {*resolved, *system_files, spec.mount_point, spec.home, Path("/proc"), Path("/dev")}
    directories = {Path("/tmp"), *(parent for path in bound for parent in path.parents)}
    symlinks = {symlink for path in set(mounts) if path.exists() for symlink in toolchain.find_symlinks(path)}
    return [
        path for path in symlinks - bound - directories if bound.isdisjoint(path.parents) and _needs_mount(path, spec)
    ]


def _find_symlink_directories(
    mounts: Sequence[Path], resolved: Sequence[Path], denied: set[Path], spec: SandboxSpec
) -> list[Path]:
    """Return the `denied` directories that hold a symlink leading to `mounts`.

    srt cannot recreate a symlink, so it shows the whole directory, and the caller hides each other entry.
    """
    directories = {symlink.parent for symlink in _find_missing_symlinks(mounts, resolved, spec)}
    return [
        directory
        for directory in sorted(directories)
        if not denied.isdisjoint(directory.parents) and not any(path.is_relative_to(directory) for path in denied)
    ]


def _is_in_copy(path: Path) -> bool:
    """Return whether `path` has content. Empty files and directories are mount points from earlier runs."""
    if path.is_symlink():
        return True
    if path.is_dir():
        return any(file.is_file() for file in path.rglob("*"))
    return path.exists() and path.stat().st_size > 0


def find_sandbox(choice: str = "auto") -> Sandbox:
    """Return the provider named `choice`, or the first installed one for "auto"."""
    for program_name, provider in (("bwrap", Bubblewrap), ("srt", Srt)):
        if choice in ("auto", provider.name) and (program := shutil.which(program_name)):
            return provider(program)
    raise SandboxError(f"There is no sandbox to run the agent or the checks in. {INSTALL_HINT}")


@contextmanager
def temporary_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="upkeep-", ignore_cleanup_errors=True) as directory:
        yield Path(directory).resolve()
