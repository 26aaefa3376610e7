"""Code that calls a language model: how it parses the reply, and what limits the cost."""

import ast
import re

from pytest_upkeep.analysis.python.ast_helpers import format_node, get_receiver, get_unqualified_name
from pytest_upkeep.analysis.python.control_flow import is_exception_caught, iter_enclosing_nodes
from pytest_upkeep.analysis.python.dataflow import resolve_values
from pytest_upkeep.analysis.shell.statements import get_command_name, get_pipe_reader
from pytest_upkeep.api import Hit, Hits, Pass, Python, Shell, Source
from pytest_upkeep.sources.python import get_argument, has_unpacked_arguments

LIBRARIES = ("openai", "anthropic", "litellm", "ollama", "genai", "generativeai")
MODEL_METHOD = (
    r"\.(completions|ChatCompletion|Completion|messages|responses)\.a?create$|\.generate_content(_async)?$"
    r"|^litellm\.a?completion$|^ollama\.(chat|generate)$"
)
SCHEMA_KEYWORDS = (
    "response_format",
    "format",
    "text",
    "output_config",
    "response_model",
    "config",
    "generation_config",
)
MAX_TRACED_STEPS = 20


def _uses_model(source: Source) -> bool:
    return source.is_code and source.has(*LIBRARIES, "completions", "claude ", "codex exec", "gemini ")


PASS = Pass(
    "p24",
    "de-llm",
    scope="code that calls a model",
    applies=_uses_model,
    reviewed=False,
    brief="For each call to a language model, ask whether plain code would do as well: parsing, counting, routing, "
    "formatting or a lookup. Report such calls, the same question paid for twice, replies acted on without being "
    "checked against a schema, and loops with no limit on calls or tokens.",
)


def _find_model_calls(source: Python) -> list[ast.Call]:
    calls = source.find_calls_by_name(
        "create",
        "acreate",
        "generate",
        "generate_content",
        "generate_content_async",
        "completion",
        "acompletion",
        "chat",
    )
    calls = [call for call in calls if re.search(MODEL_METHOD, source.dotted(call.func))]
    if calls and any(part in LIBRARIES for name in source.imports.values() for part in name.split(".")):
        return calls
    return [call for call in calls if ".chat.completions." in source.dotted(call.func)]


@PASS.rule(
    Python,
    name="reply-without-schema",
    category="hardening",
    cwe=1426,
    why="A model does not always follow the format that a prompt requests. It may add a code fence or a sentence.",
    remedy="Request structured output with a schema, and handle a reply that does not match it.",
    bad="import json, openai\nreply = openai.chat.completions.create(messages=prompt)\n"
    "data = json.loads(reply.choices[0].message.content)\n",
    good="import json, openai\nreply = openai.chat.completions.create(messages=prompt, response_format=SCHEMA)\n"
    "data = json.loads(reply.choices[0].message.content)\n",
)
def check_reply_without_schema(source: Python) -> Hits:
    """The text of a reply that was requested with no schema is parsed as JSON, a number or Python, or with a regular
    expression, and `ValueError` is not handled."""
    unconstrained_calls = {
        call
        for call in _find_model_calls(source)
        if not has_unpacked_arguments(call) and not any(get_argument(call, name) for name in SCHEMA_KEYWORDS)
    }
    if not unconstrained_calls:
        return
    inputs = [(call, 0) for call in source.calls("json.loads", "int", "float", "eval", "ast.literal_eval")]
    inputs += [(call, 1) for call in source.calls("re.search", "re.match", "re.fullmatch", "re.findall")]
    for call, position in inputs:
        steps = _trace_value(source, get_argument(call, "string", position))
        is_text = any(get_unqualified_name(step) in ("content", "text", "output_text") for step in steps)
        if is_text and unconstrained_calls.intersection(steps) and not is_exception_caught(source, call, "ValueError"):
            yield Hit(call, f"`{format_node(call.func)}` is given a model's free-form reply")


def _trace_value(source: Python, node: ast.expr | None) -> list[ast.expr]:
    """Return the expressions that `node` derives from, through variables, attributes, subscripts and method calls."""
    steps = [node] if node else []
    for step in steps:
        if len(steps) > MAX_TRACED_STEPS:
            break
        if isinstance(step, ast.Attribute | ast.Subscript | ast.Await):
            steps.append(step.value)
        elif isinstance(step, ast.Call) and (receiver := get_receiver(step)):
            steps.append(receiver)
        steps += [value for value in resolve_values(source, step) if value not in steps]
    return steps


@PASS.rule(
    Python,
    name="unbounded-calls",
    category="hardening",
    cwe=770,
    why="When only the model decides when to stop, nothing limits the time or the cost.",
    remedy="Loop over `range(limit)`.",
    bad="import openai\nwhile True:\n    if is_valid(openai.responses.create(input=task)):\n        break\n",
    good="import openai\nfor _ in range(3):\n    if is_valid(openai.responses.create(input=task)):\n        break\n",
)
def check_unbounded_calls(source: Python) -> Hits:
    """A `while True` loop calls a model, compares no quantity with a limit, and does not wait for input."""
    loops = []
    for call in _find_model_calls(source):
        enclosing_nodes = (outer for outer, _ in iter_enclosing_nodes(source, call))
        loops.append(next((outer for outer in enclosing_nodes if isinstance(outer, ast.While | ast.For)), None))
    for loop in dict.fromkeys(loops):
        is_infinite = isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant)
        if loop and is_infinite and not any(map(_limits_loop, source.get_descendants(loop))):
            yield Hit(loop, "This loop calls a model with no limit on the number of iterations")


def _limits_loop(node: ast.AST) -> bool:
    match node:
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]) | ast.AugAssign(value=ast.Constant(1)):
            return True
        case ast.Call(func=ast.Attribute(attr="get"), args=[]):
            return True
        case ast.Call():
            return get_unqualified_name(node) in ("input", "prompt", "ask", "readline", "recv", "receive_text")
    return False


@PASS.rule(
    Shell,
    name="reply-scraped",
    category="hardening",
    cwe=1426,
    why="A pattern matches anywhere in the reply, even in a sentence that states the opposite.",
    remedy="Request JSON that follows a schema, and read it with `jq -e`.",
    bad='claude -p "Is this safe? $change" | grep -q yes\n',
    good='claude -p "Is this safe? $change" --json-schema "$shape" --output-format json | jq -e .structured_output\n',
)
def check_reply_scraped(source: Shell) -> Hits:
    """The text output of `claude -p`, `gemini -p`, `codex exec` or `ollama run` is piped into grep, sed, awk or cut."""
    for invocation in source.runs("claude", "gemini", "codex", "ollama"):
        is_prompt = invocation.has("p", "--print", "--prompt") or invocation.words[:1] in (("exec",), ("run",))
        is_json = any(re.fullmatch(r"[\w=-]*json[\w-]*", word) for word in invocation.words)
        reader = get_command_name(get_pipe_reader(invocation.node))
        if is_prompt and not is_json and reader in ("grep", "sed", "awk", "cut"):
            yield Hit(invocation.line, f"The reply of `{invocation.name}` is read with `{reader}`")
