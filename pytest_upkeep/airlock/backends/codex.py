"""The backend for OpenAI's Codex CLI."""

import json
from pathlib import Path
from typing import Any

from ...host.processes import ProcessLimits
from ..sandbox import providers, toolchain
from . import credentials, sandbox_session
from .base import SYSTEM_PROMPT, Call, Choice, classify_failure, collapse_whitespace, get_nested_value, parse_json_lines
from .sandbox_session import SandboxSession

# Codex loads no configuration from the repository or the user, and the host performs all retries.
CONFIG_TEMPLATE = """\
model_provider = "upkeep"
model_instructions_file = {instructions}
approval_policy = "never"
project_doc_max_bytes = 0
web_search = "disabled"
analytics.enabled = false
agents.enabled = false
skills = {{ include_instructions = false, bundled = {{ enabled = false }} }}
shell_environment_policy.inherit = "core"
sandbox_workspace_write.exclude_slash_tmp = true
projects.{working_directory}.trust_level = "untrusted"
{model_options}
[features]
plugins = false
apps = false
hooks = false
goals = false
shell_snapshot = false
unbounded_connection_retries = false
[model_providers.upkeep]
name = "upkeep"
base_url = {url}
wire_api = "responses"
env_key = "UPKEEP_TOKEN"
request_max_retries = 0
stream_max_retries = 0
"""


class CodexBackend:
    name = "codex"
    has_tools = True

    def __init__(self, choice: Choice) -> None:
        self._choice = choice

    @property
    def _program(self) -> Path:
        return sandbox_session.find_program("codex", "Install it with `npm install -g @openai/codex`.")

    def _get_mounts(self) -> list[Path]:
        """Return the Codex package, which has helper programs. An npm install also needs its platform package."""
        package = self._program.parent.parent
        if package.parent.name == "@openai":
            return [package.parent, *toolchain.find_program_mounts("node")]
        return [package if (package / "codex-package.json").exists() else self._program]

    def identity(self) -> str:
        return self._choice.endpoint

    def check(self, *, probe: bool) -> str:
        upstream = credentials.resolve_codex_upstream(self._choice, str(self._program))
        if probe and providers.find_sandbox(self._choice.settings.sandbox).supports_nesting:
            self._probe_inner_sandbox()
        credential = "your ChatGPT login" if upstream.is_subscription else "an API key"
        return f"{self._program}, on {credential}"

    def _probe_inner_sandbox(self) -> None:
        """Raise if Codex's own sandbox is broken. Codex then reads no file, yet still exits 0 with a verdict."""
        with providers.temporary_directory() as tree:
            (tree / "probe").write_text(tree.name, encoding="utf-8")
            call = Call("probe", "", {}, tree, ProcessLimits(60))
            with sandbox_session.open_session(self._choice, call, None) as session:
                argv = [str(self._program), "sandbox", "--", "cat", "probe"]
                process = session.run(argv, self._get_mounts(), {"CODEX_HOME": str(session.scratch_directory)})
        if tree.name not in process.stdout:
            stderr = collapse_whitespace(process.stderr)[-300:]
            raise providers.SandboxError(
                f"Codex's own sandbox does not work inside upkeep's: {stderr}. {providers.NAMESPACES_HINT}"
            )

    def ask(self, call: Call) -> str:
        call.process_limits.on_line = lambda line: _forward_comments(call, line)
        upstream = credentials.resolve_codex_upstream(self._choice, str(self._program))
        with sandbox_session.open_session(self._choice, call, upstream) as session:
            _write_configuration(session)
            env = {"CODEX_HOME": str(session.scratch_directory), "UPKEEP_TOKEN": session.token}
            process = session.run(self._build_argv(session), self._get_mounts(), env)
        events = list(parse_json_lines(process.stdout))
        last_event_by_type = {str(event.get("type")): event for event in events}
        if usage := get_nested_value(last_event_by_type, "turn.completed", "usage"):
            call.tokens = (get_nested_value(usage, "input_tokens") or 0, get_nested_value(usage, "output_tokens") or 0)
        if process.exit_code or "turn.completed" not in last_event_by_type:
            output = get_nested_value(last_event_by_type, "turn.failed", "error", "message") or process.stderr
            raise classify_failure(self.name, output, session.last_response)
        messages = [get_nested_value(event, "item", "text") for event in events if _is_agent_message(event)]
        return str(messages[-1]) if messages else ""

    def _build_argv(self, session: SandboxSession) -> list[str]:
        if not session.sandbox.supports_nesting:
            sandbox_mode = "danger-full-access"  # the outer sandbox alone confines Codex
        elif session.call.role == "edit":
            sandbox_mode = "workspace-write"
        else:
            sandbox_mode = "read-only"
        argv = [str(self._program), "exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"]
        return [*argv, "-s", sandbox_mode, "--output-schema", str(session.scratch_directory / "schema.json"), "-"]


def _write_configuration(session: SandboxSession) -> None:
    """Write the configuration, the instructions and the reply schema to the session's `CODEX_HOME`."""
    call, home = session.call, session.scratch_directory
    model_options = {"model": call.model, "model_reasoning_effort": call.effort}
    config = CONFIG_TEMPLATE.format(
        instructions=json.dumps(str(home / "instructions.md")),
        working_directory=json.dumps(str(session.working_directory)),
        url=json.dumps(session.url),
        model_options="\n".join(f"{key} = {json.dumps(value)}" for key, value in model_options.items() if value),
    )
    files = {"config.toml": config, "instructions.md": SYSTEM_PROMPT, "schema.json": json.dumps(call.schema)}
    for name, text in files.items():
        (home / name).write_text(text, encoding="utf-8")


def _is_agent_message(event: dict[str, Any]) -> bool:
    return bool(get_nested_value(event, "item", "type") == "agent_message")


def _forward_comments(call: Call, line: str) -> None:
    for event in parse_json_lines(line):
        text = str(get_nested_value(event, "item", "text") or "")
        if _is_agent_message(event) and not text.lstrip().startswith("{"):
            call.on_progress(text)
