"""The backend for any program that reads the prompt from stdin and writes one JSON object to stdout."""

import json
import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from ...host.paths import compute_digest
from .. import replies
from ..budget import quota
from ..sandbox import toolchain
from ..sandbox.credential_proxy import Upstream
from . import credentials, sandbox_session
from .base import BackendError, Call, Choice, classify_failure, get_nested_value

MAX_HASHED_FILE_SIZE = 1_000_000


class CommandBackend:
    name = "command"
    has_tools = True

    def __init__(self, choice: Choice) -> None:
        self._choice = choice

    def _build_argv(self) -> list[str]:
        """Return the configured command with absolute file paths, since the program starts in the tree copy."""
        try:
            words = shlex.split(self._choice.settings.command)
        except ValueError as error:
            raise BackendError(f"Cannot parse --upkeep-command: {error}. Quote it as for a shell.") from None
        if not words:
            raise BackendError("The command backend has no program. Name it with --upkeep-command.")
        if not (program := shutil.which(words[0])):
            raise BackendError(f"{words[0]} is not an executable program. Check --upkeep-command.")
        arguments = [os.path.abspath(word) if os.path.isfile(word) else word for word in words[1:]]
        return [os.path.abspath(program), *arguments]

    def _find_argument_files(self) -> list[Path]:
        return [Path(arg) for arg in self._build_argv() if os.path.isabs(arg) and os.path.isfile(arg)]

    def _get_upstream(self) -> Upstream | None:
        paths = ("/chat/completions", "/responses", "/completions")
        return credentials.resolve_openai_upstream(self._choice, paths) if self._choice.endpoint else None

    def identity(self) -> str:
        scripts = [
            file.read_bytes() for file in self._find_argument_files() if file.stat().st_size < MAX_HASHED_FILE_SIZE
        ]
        return compute_digest(self._choice.settings.command, self._choice.endpoint, *scripts)

    def check(self, *, probe: bool) -> str:
        self._get_upstream()
        return self._build_argv()[0]

    def ask(self, call: Call) -> str:
        argv = self._build_argv()
        with sandbox_session.open_session(self._choice, call, self._get_upstream()) as session:
            schema_path = session.scratch_directory / "schema.json"
            schema_path.write_text(json.dumps(call.schema), encoding="utf-8")
            env = {"UPKEEP_ROLE": call.role, "UPKEEP_TARGET": call.target, "UPKEEP_PASSES": ",".join(call.passes)}
            env |= {"UPKEEP_SCHEMA": str(schema_path), "UPKEEP_MODEL": call.model, "UPKEEP_EFFORT": call.effort}
            if session.proxy:
                env |= {"OPENAI_BASE_URL": session.url, "OPENAI_API_KEY": session.token}
            mounts = [*toolchain.find_program_mounts(argv[0]), *toolchain.find_python_mounts()]
            process = session.run(argv, [*mounts, *self._find_argument_files()], env)
        if process.exit_code:
            output = f"{process.stderr[-400:]} (exit status {process.exit_code})"
            raise classify_failure(self.name, output, session.last_response)
        with suppress(replies.MalformedReplyError):
            usage = replies.extract_json_object(process.stdout).get("usage")
            if tokens := quota.parse_number(get_nested_value(usage, "tokens")):
                call.tokens = (int(min(max(0, tokens), 1e12)), 0)
            dollars = quota.parse_number(get_nested_value(usage, "dollars"))
            call.dollars = None if dollars is None else max(0, dollars)
        return process.stdout
