"""Fake models: a script for the `command` backend, and a loopback server for the real agent programs."""

import json
import os
import sys
import textwrap
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

SCRIPT_PROLOGUE = '''
import json, os, sys, time
from pathlib import Path

role, target = os.environ["UPKEEP_ROLE"], os.environ["UPKEEP_TARGET"]
passes, prompt = os.environ["UPKEEP_PASSES"].split(","), sys.stdin.read()

def results(*findings, under="p03"):
    """Return a review reply with `findings` for the pass `under`, and no findings for the other passes."""
    return {"results": [
        {"pass": pass_id, "outcome": "findings", "findings": list(findings)} if findings and pass_id == under
        else {"pass": pass_id, "outcome": "clean"} for pass_id in passes]}

def finding(quote, severity="high", **extra):
    lines = Path(target).read_text().split("\\n")
    line = next(number for number, text in enumerate(lines, 1) if quote in text)
    return {"line": line, "quote": quote, "severity": severity, "message": "It is wrong.", "remedy": "Fix it.", **extra}

def replace(old, new, path=None):
    file = Path(path or target)
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))

def review(): return results()
def verify(): return {"results": [{"finding": 0, "verdict": "confirmed", "reason": "Traced it."}]}
def edit(): return {"summary": "Nothing to do."}
def judge(): return {"verdict": "done", "reason": "It does what was asked."}
'''
SCRIPT_EPILOGUE = "\nreply = globals()[role]()\nprint(reply if isinstance(reply, str) else json.dumps(reply))\n"


def write_agent_script(directory, body=""):
    """Write an agent script in `directory`, and return its command line.

    `body` may redefine the function of any role, and may use the helpers in SCRIPT_PROLOGUE.
    """
    script = directory / "agent.py"
    script.write_text(SCRIPT_PROLOGUE + textwrap.dedent(body) + SCRIPT_EPILOGUE, encoding="utf-8")
    return f"{sys.executable} -IS {script}"


def build_agent_env(command):
    """Return the environment variables that select `command` as the backend of any subcommand."""
    return {"UPKEEP_BACKEND": "command", "UPKEEP_COMMAND": command}


def read_transcripts(repo, role="*"):
    """Return the prompt and reply of each model call with `role`, oldest first."""
    files = sorted((repo.root / ".git/upkeep/logs").glob(f"*/0*-{role}.txt"), key=lambda file: file.stat().st_mtime_ns)
    return [file.read_text(encoding="utf-8") for file in files]


def build_agent_search_path():
    """Return a PATH that includes Codex and Claude Code, from their vendors' packages."""
    codex, claude = (Path(find_spec(name).origin).parent for name in ("codex_cli_bin", "claude_agent_sdk"))
    return os.pathsep.join([str(codex / "bin"), str(claude / "_bundled"), os.environ["PATH"]])


class FakeModelServer:
    """A model API on loopback. Each request consumes the next step, and the last step repeats.

    A step is `{"json": reply}`, `{"text": text}`, `{"shell": command}` or `{"patch": text}` (Codex), `{"tool": name,
    "input": {...}}` (Claude Code), or `{"status": code, "body": {...}}`. Any may add "headers" and "delay".
    A step may also be a function from the request to one of these.
    """

    def __init__(self, *steps):
        self.steps, self.requests = list(steps), []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"model": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def build_env(self, backend):
        """Return the environment variables that point `backend` at this server, with a fake API key."""
        key_variable = "ANTHROPIC_API_KEY" if backend == "claude" else "OPENAI_API_KEY"
        env = {
            "UPKEEP_BACKEND": backend,
            "UPKEEP_ENDPOINT": self.url,
            key_variable: "made-up-key",
            "PATH": build_agent_search_path(),
        }
        if backend == "openai":
            env["UPKEEP_MODEL"] = "small"
        return env


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # tests kill agents during a request
            super().handle()

    def do_POST(self):
        request_body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = {"path": self.path, "headers": headers, "text": request_body.decode(errors="replace")}
        self.model.requests.append(request)
        steps = self.model.steps
        step = steps.pop(0) if len(steps) > 1 else steps[0]
        if callable(step):
            step = step(request)
        time.sleep(step.get("delay", 0))
        content_type, response_body = _render_response(step, self.path, request_body)
        self.send_response(step.get("status", 200))
        for name, value in {"content-type": content_type, **step.get("headers", {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response_body.encode())


def _render_response(step, path, request_body):
    """Return the content type and the body of `step`, in the format of the API at `path`."""
    if "status" in step:
        return "application/json", json.dumps(step.get("body", {}))
    endpoint = path.partition("?")[0].rpartition("/")[2]
    if endpoint == "responses":
        events = _build_responses_events(step)
    elif endpoint == "messages":
        events = _build_messages_events(step, json.loads(request_body))
    else:
        return "application/json", json.dumps(_build_chat_completion(step, request_body))
    return "text/event-stream", "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _get_reply_text(step):
    return json.dumps(step["json"]) if "json" in step else step["text"]


def _build_chat_completion(step, request_body):
    choice = {"index": 0, "message": {"role": "assistant", "content": _get_reply_text(step)}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": max(1000, len(request_body) // 4), "completion_tokens": 50}}


def _build_responses_events(step):
    if "shell" in step or "patch" in step:
        tool, tool_input = (
            ("exec_command", {"cmd": step["shell"]}) if "shell" in step else ("apply_patch", step["patch"])
        )
        script = f"text(await tools.{tool}({json.dumps(tool_input)}))"
        item = {"type": "custom_tool_call", "call_id": uuid.uuid4().hex, "name": "exec", "input": script}
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": _get_reply_text(step)}],
        }
    usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": uuid.uuid4().hex, "usage": usage}},
    ]


def _build_messages_events(step, request):
    if "text" in step:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    else:
        name, tool_input = (step["tool"], step["input"]) if "tool" in step else ("StructuredOutput", step["json"])
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(tool_input)}
    message = {"id": uuid.uuid4().hex, "type": "message", "role": "assistant", "content": [], "model": request["model"]}
    message_delta = {"stop_reason": "end_turn" if "text" in step else "tool_use"}
    return [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 1000, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": message_delta, "usage": {"output_tokens": 50}},
        {"type": "message_stop"},
    ]


def build_clean_reply(*passes):
    """Return a `FakeModelServer` step that reports no findings for `passes`."""
    return {"json": {"results": [{"pass": pass_id, "outcome": "clean", "findings": []} for pass_id in passes]}}


def find_process_ids(text):
    """Return the ids of the processes whose command line contains `text`."""
    process_ids = []
    for cmdline_file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # the process has exited
            if text.encode() in cmdline_file.read_bytes():
                process_ids.append(int(cmdline_file.parent.name))
    return process_ids


def wait_until(condition, timeout=60):
    """Poll `condition` and return its first truthy result. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition was still false after {timeout} seconds."
        time.sleep(0.05)
    return result
