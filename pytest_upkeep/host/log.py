"""The log file, transcripts and postmortems. They are owner-only, have secrets masked, and are rotated."""

import logging
import shutil
from logging.handlers import RotatingFileHandler
from pathlib import Path

from .paths import create_private_directory, reject_symlink, write_atomically
from .secret_detection import mask_secrets

MAX_RUN_DIRECTORIES = 20
POSTMORTEM_LINE_COUNT = 50


class RunLog:
    """The log in `state_directory`. All runs share one file, in which each line has its `run_id`."""

    def __init__(self, state_directory: Path, run_id: str) -> None:
        self._directory = create_private_directory(create_private_directory(state_directory) / "logs")
        self._run_id = run_id
        self.path = reject_symlink(self._directory / "upkeep.log")
        self._handler = RotatingFileHandler(self.path, maxBytes=5_000_000, backupCount=3, encoding="utf-8")
        self._handler.setFormatter(logging.Formatter(f"%(asctime)s {run_id} %(message)s"))
        run_directories = sorted(path for path in self._directory.iterdir() if path.is_dir())
        for expired_directory in run_directories[:-MAX_RUN_DIRECTORIES]:
            shutil.rmtree(expired_directory, ignore_errors=True)

    def close(self) -> None:
        self._handler.close()

    def write(self, message: str) -> None:
        line = mask_secrets(message).encode("unicode_escape").decode()
        self._handler.handle(logging.makeLogRecord({"msg": line}))

    def save_document(self, name: str, text: str, run_id: str = "") -> Path:
        """Write `text` to the file `name` in the directory of `run_id` (default: this run), and return its path."""
        path = create_private_directory(self._directory / (run_id or self._run_id)) / name
        write_atomically(path, mask_secrets(text).encode(errors="replace"), 0o600)
        return path

    def write_postmortem(self, run_id: str, summary: str) -> Path:
        """Save `summary` of how the run `run_id` ended, followed by its last log lines, and return the path."""
        run_lines = [line for line in self.path.read_text("utf-8", "replace").splitlines() if f" {run_id} " in line]
        text = "\n".join([summary, "", *run_lines[-POSTMORTEM_LINE_COUNT:], ""])
        return self.save_document("postmortem.txt", text, run_id)
