"""The gates of a run that calls a model or runs the client's check commands."""

from collections.abc import Iterator, Sequence

from ..audit.run_state import RunState
from ..errors import UpkeepError
from ..host.paths import reject_symlink
from ..records import Gate
from ..settings import Settings
from .backends.base import Backend
from .sandbox import providers


def check_airlock_gates(settings: Settings, run_state: RunState, backends: Sequence[Backend]) -> Iterator[Gate]:
    should_probe = not settings.dry_run
    may_repair = settings.fix or (backends and run_state.command != "audit")
    if any(backend.has_tools for backend in backends) or (may_repair and settings.check):
        try:
            sandbox = providers.find_sandbox(settings.sandbox)
            if should_probe:
                sandbox.verify_isolation()
        except UpkeepError as error:
            yield Gate("sandbox", False, str(error))
            return
        yield Gate("sandbox", True, f"{sandbox.name} {'works' if should_probe else 'is installed'}.")
    for name, backend in zip(("backend", "fallback"), backends, strict=False):
        try:
            for private_path in ("logs", "logs/upkeep.log", "copies"):
                reject_symlink(run_state.directory / private_path)
            yield Gate(name, True, f"{backend.name}: {backend.check(probe=should_probe)}.")
        except (UpkeepError, OSError) as error:
            yield Gate(name, False, str(error))
