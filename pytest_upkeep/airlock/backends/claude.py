"""The backend for Anthropic's Claude Code, which gets tools to read and edit files, and no shell."""

import json
from pathlib import Path

from ..sandbox import toolchain
from . import credentials, sandbox_session
from .base import SYSTEM_PROMPT, Call, Choice, classify_failure, get_nested_value, parse_json_lines

RESTRICTION_FLAGS = ("--safe-mode", "--restricted", "--strict-mcp-config", "--disable-slash-commands")
_INPUT_TOKEN_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeBackend:
    name = "claude"
    has_tools = True

    def __init__(self, choice: Choice) -> None:
        self._choice = choice

    @property
    def _program(self) -> Path:
        return sandbox_session.find_program("claude", "Install it with `npm install -g @anthropic-ai/claude-code`.")

    def identity(self) -> str:
        return self._choice.endpoint

    def check(self, *, probe: bool) -> str:
        upstream = credentials.resolve_claude_upstream(self._choice)
        credential = "your Claude subscription" if upstream.is_subscription else "an API key"
        return f"{self._program}, on {credential}"

    def ask(self, call: Call) -> str:
        upstream = credentials.resolve_claude_upstream(self._choice)
        argv = self._build_argv(call)
        call.process_limits.on_line = lambda line: _forward_comments(call, line)
        with sandbox_session.open_session(self._choice, call, upstream) as session:
            env = {
                "CLAUDE_CONFIG_DIR": str(session.scratch_directory),
                "ANTHROPIC_BASE_URL": session.url,
                "CLAUDE_CODE_OAUTH_TOKEN" if upstream.is_subscription else "ANTHROPIC_API_KEY": session.token,
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in the source would attach that file
                "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
                "CLAUDE_CODE_MAX_RETRIES": "0",
            }
            process = session.run(argv, list(toolchain.find_program_mounts(str(self._program))), env)
        result = next((event for event in parse_json_lines(process.stdout) if event.get("type") == "result"), {})
        if usage := result.get("usage"):
            input_tokens = sum(get_nested_value(usage, name) or 0 for name in _INPUT_TOKEN_FIELDS)
            call.tokens = (input_tokens, get_nested_value(usage, "output_tokens") or 0)
        call.dollars = None if upstream.is_subscription else result.get("total_cost_usd")
        if result.get("subtype") == "error_max_structured_output_retries":
            return ""
        # An API error still has the subtype "success".
        if process.exit_code or not result or result.get("is_error"):
            output = str(result.get("result") or result.get("subtype") or process.stderr)
            raise classify_failure(self.name, output, session.last_response)
        structured_output = result.get("structured_output")
        return json.dumps(structured_output) if structured_output else str(result.get("result") or "")

    def _build_argv(self, call: Call) -> list[str]:
        argv = [str(self._program), "-p", "--output-format=stream-json", "--verbose", "--no-session-persistence"]
        argv += [*RESTRICTION_FLAGS, f"--system-prompt={SYSTEM_PROMPT}", f"--json-schema={json.dumps(call.schema)}"]
        if call.role == "edit":
            argv += ["--tools=Read,Grep,Glob,Edit,Write", "--permission-mode=acceptEdits"]
        else:
            argv += ["--tools=Read,Grep,Glob", "--permission-mode=dontAsk"]
        argv += [f"--{name}={value}" for name, value in (("model", call.model), ("effort", call.effort)) if value]
        return argv


def _forward_comments(call: Call, line: str) -> None:
    for event in parse_json_lines(line):
        if event.get("type") == "assistant" and (text := get_nested_value(event, "message", "content", 0, "text")):
            call.on_progress(str(text))
