"""The calls that make an HTTP request with requests or httpx, directly or through a session."""

import ast
from collections import defaultdict

from ...sources.python import Python, get_argument
from ...sources.shell import ShellInvocation
from ..source_cache import cache_per_source
from .ast_helpers import get_dotted_name, get_receiver, get_unqualified_name
from .dataflow import find_bindings, resolve_values
from .result_usage import get_accessed_attributes

_REQUEST_METHODS = ("get", "post", "put", "patch", "delete", "head", "options", "request")
_MODULES = {"requests": "requests", "requests.api": "requests", "httpx": "httpx"}
_SESSION_TYPES = {
    "requests.Session": "requests",
    "requests.session": "requests",
    "requests.sessions.Session": "requests",
    "requests_oauthlib.OAuth1Session": "requests",
    "requests_oauthlib.OAuth2Session": "requests",
    "httpx.Client": "httpx",
    "httpx.AsyncClient": "httpx",
}
_RESPONSE_ATTRIBUTES = {"raise_for_status", "status_code", "iter_content"}
_REQUEST_KEYWORDS = {"headers", "params", "data", "json", "auth", "stream", "verify"}


def is_fetch(invocation: ShellInvocation) -> bool:
    """Return whether an invocation of curl or wget transfers something, unlike `curl --version`."""
    return bool(invocation.operands) and not invocation.has("V", "--version", "--help")


@cache_per_source
def find_http_calls(source: Python) -> list[tuple[ast.Call, str]]:
    """Return each request with the name of its library."""
    packages = {name.partition(".")[0] for name in source.imports.values()}
    if packages.isdisjoint(("requests", "requests_oauthlib", "httpx")):
        return []
    libraries = {}
    calls_by_receiver = defaultdict(list)
    for call in source.find_calls_by_name(*_REQUEST_METHODS, "send"):
        module, _, method = source.dotted(call.func).rpartition(".")
        if module in _MODULES and method != "send":
            libraries[call] = _MODULES[module]
        elif library := _get_session_library(source, get_receiver(call)):
            libraries[call] = library
        elif method != "send" and module not in ("", "?", "self", "cls"):
            calls_by_receiver[module].append(call)
    if packages.isdisjoint(("httpx", "aiohttp")):
        for calls in calls_by_receiver.values():
            # An object of unknown type is a session if it has the interface of one and its timeout is set per request.
            has_timeout = any(get_argument(call, "timeout") for call in calls)
            if has_timeout and any(_is_specific_to_http(source, call) for call in calls):
                libraries |= dict.fromkeys(calls, "requests")
        for check in source.find_calls_by_name("raise_for_status"):
            for value in resolve_values(source, get_receiver(check)):
                if isinstance(value, ast.Call) and _is_request_through_parameter(source, value):
                    libraries[value] = "requests"
    return list(libraries.items())


def _is_specific_to_http(source: Python, call: ast.Call) -> bool:
    """Return whether `call` can be told from the `get` or `put` of a mapping, a queue or a cache."""
    if get_unqualified_name(call) in ("post", "patch", "head"):
        return True
    return not get_accessed_attributes(source, call).isdisjoint(_RESPONSE_ATTRIBUTES)


def _get_session_library(source: Python, receiver: ast.expr | None) -> str:
    """Return the library of the session that `receiver` holds, according to a constructor call or an annotation."""
    type_nodes: list[ast.AST | None] = []
    for value in resolve_values(source, receiver):
        if isinstance(value, ast.Call):
            type_nodes += [value.func, *_get_factories(source).get(get_unqualified_name(value), ())]
        elif get_dotted_name(value):
            type_nodes += [getattr(binding.target, "annotation", None) for binding in find_bindings(source, value)]
    type_names = (source.dotted(node.left if isinstance(node, ast.BinOp) else node) for node in type_nodes)
    return next((_SESSION_TYPES[name] for name in type_names if name in _SESSION_TYPES), "")


@cache_per_source
def _get_factories(source: Python) -> dict[str, list[ast.expr]]:
    """Return the session types that each function returns, for the functions that construct a session."""
    factories: dict[str, list[ast.expr]] = defaultdict(list)
    for function in {source.get_enclosing_function(call) for call in source.calls(*_SESSION_TYPES)}:
        if function:
            for statement in source.find_descendants(function, ast.Return):
                values = resolve_values(source, statement.value)
                factories[function.name] += [value.func for value in values if isinstance(value, ast.Call)]
    return factories


def _is_request_through_parameter(source: Python, call: ast.Call) -> bool:
    """Return whether `call` passes the keywords of a request to a parameter, as in `method(url, headers=...)`."""
    callee = get_receiver(call) if get_unqualified_name(call) in _REQUEST_METHODS else call.func
    if not isinstance(callee, ast.Name) or callee.id in ("self", "cls"):
        return False
    is_parameter = any(binding.kind == "parameter" for binding in find_bindings(source, callee))
    return is_parameter and any(keyword.arg in _REQUEST_KEYWORDS for keyword in call.keywords)
