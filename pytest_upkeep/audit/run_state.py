"""What changes while one command runs: its ledger connection, lock, notices and open resources."""

import os
import time
from contextlib import ExitStack
from copy import copy
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from ..errors import UpkeepError
from ..host.ledger.store import Ledger
from ..host.locks import acquire_lock
from ..host.paths import create_private_directory
from ..settings import Settings

LEDGER_FILE = "ledger.sqlite"
WRITER_LOCK = "writer"  # held by the only run that may write verdicts and change the checkout


class RunState:
    """`directory` is the state directory. A workflow that works in a clone has its own `lock_name`."""

    def __init__(self, directory: Path, settings: Settings, command: str, lock_name: str = WRITER_LOCK) -> None:
        self.directory = directory
        self.command = command
        self.lock_name = lock_name
        self.is_ledger_read_only = settings.dry_run
        self.started = time.time()
        self.run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(self.started))}-{os.urandom(3).hex()}"
        self.revision = ""  # the commit that the run is about, if it is not HEAD
        self.notices: list[str] = []  # printed once, at the end
        self.is_ledger_overridden = False
        self.ledger_error = ""
        self.resources = ExitStack()
        self._requires_ledger = settings.require_ledger
        self._is_locked = False

    def fork(self) -> Self:
        """Return a state that shares this run's id, notices and resources, with an in-memory copy of the ledger."""
        forked = copy(self)
        forked.ledger = self.ledger.copy_to_memory()
        return forked

    @cached_property
    def ledger(self) -> Ledger:
        """The ledger; an in-memory one if the file must not be written, or is unavailable."""
        try:
            return self.copy_ledger() if self.is_ledger_read_only else self.open_ledger()
        except UpkeepError as error:
            return self.continue_without_ledger(error)

    @property
    def has_ledger(self) -> bool:
        """Whether there is a ledger to query, without creating one."""
        return "ledger" in vars(self) or os.path.exists(self.directory / LEDGER_FILE)

    def open_ledger(self) -> Ledger:
        """Open the ledger file, creating it if necessary."""
        try:
            if not any(create_private_directory(self.directory).iterdir()):
                (self.directory / ".gitignore").write_bytes(b"*\n")  # a CI cache has to be inside the work tree
            ledger = Ledger(self.directory / LEDGER_FILE)
        except OSError as error:
            remedy = "Choose a writable directory with --upkeep-state."
            raise UpkeepError(f"Cannot keep a ledger in {self.directory}: {error.strerror}. {remedy}") from None
        self.resources.callback(ledger.close)
        return ledger

    def require_ledger(self) -> Ledger:
        """Return the stored ledger, for a command that queries it. Raise if there is none."""
        if "ledger" not in vars(self):
            if not self.has_ledger:
                raise UpkeepError(f"There is no ledger in {self.directory} yet. Run `upkeep audit`, or give --state.")
            self.ledger = self.open_ledger()
        return self.ledger

    def override_ledger(self, ledger: Ledger) -> None:
        """Use the `ledger` that a fixture provides."""
        self.ledger = ledger.copy_to_memory() if self.is_ledger_read_only else ledger
        self.is_ledger_overridden = True

    def copy_ledger(self) -> Ledger:
        """Return an in-memory copy of the ledger, for work that must not be recorded."""
        if "ledger" in vars(self):
            return self.ledger.copy_to_memory()
        return self.open_ledger().copy_to_memory() if self.has_ledger else Ledger()

    def continue_without_ledger(self, cause: UpkeepError) -> Ledger:
        """Replace the ledger with an empty in-memory one, and record `cause` for the ledger gate."""
        self.ledger_error = str(cause)
        if not self._requires_ledger:
            self.notices.append(f"This run is not recorded. {cause}")
        self.ledger = Ledger()
        return self.ledger

    @cached_property
    def work_directory(self) -> Path:
        """Where logs and copies go: the state directory, or a temporary one if the run is not recorded."""
        return self.directory if self.ledger.path else Path(self.resources.enter_context(TemporaryDirectory()))

    def acquire_lock(self, timeout: float) -> None:
        """Hold the lock `lock_name` until the run ends. Raise `LockHeldError` after `timeout` seconds."""
        if not self._is_locked and self.ledger.path:
            self.resources.enter_context(acquire_lock(self.directory / f"{self.lock_name}.lock", timeout))
            self._is_locked = True

    @property
    def may_change_checkout(self) -> bool:
        return self._is_locked and self.lock_name == WRITER_LOCK
