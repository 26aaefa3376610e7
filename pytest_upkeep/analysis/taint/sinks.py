"""The calls that interpret an argument as SQL, a command, code, a path, a template or a URL."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources.python import Python, get_argument, get_string_value, has_unpacked_arguments
from ..python.ast_helpers import get_receiver, get_unqualified_name, is_constant
from ..python.dataflow import find_bindings, resolve_values
from .records import SinkKind


class SinkCall(NamedTuple):
    kind: SinkKind
    call: ast.Call
    argument: ast.expr | None
    is_certain: bool = True


def qualify_names(modules: str, names: str) -> list[str]:
    return [f"{module}.{name}" for module in modules.split() for name in names.split()]


SUBPROCESS_FUNCTIONS = qualify_names("subprocess", "run call check_call check_output Popen")
SHELL_FUNCTIONS = [
    *qualify_names("os", "system popen"),
    *qualify_names("subprocess", "getoutput getstatusoutput"),
    "asyncio.create_subprocess_shell",
]
HTTP_METHODS = "get post put patch delete head options"
HTTP_CLIENTS = [
    *qualify_names("requests", "Session session"),
    *qualify_names("httpx", "Client AsyncClient"),
    "aiohttp.ClientSession",
]
_COPY_FUNCTIONS = qualify_names("shutil", "copy copy2 copyfile copytree move") + qualify_names("os", "rename replace")
_RESPONSE_MODULES = "fastapi.responses starlette.responses"
_SQLALCHEMY_MODULES = "sqlalchemy sqlalchemy.sql sqlalchemy.sql.expression sqlmodel"

# The kind, the argument's position, its possible keywords, and the functions.
_FUNCTION_SINKS: list[tuple[SinkKind, int, str, list[str]]] = [
    ("sql", 0, "text", qualify_names(_SQLALCHEMY_MODULES, "text literal_column")),
    ("sql", 0, "sql", qualify_names("django.db.models.expressions", "RawSQL")),
    ("sql", 0, "sql", qualify_names("pandas", "read_sql read_sql_query")),
    ("shell", 0, "command cmd", SHELL_FUNCTIONS),
    ("code", 0, "", ["eval", "exec", "builtins.eval", "builtins.exec"]),
    ("pickle", 0, "file data", qualify_names("pickle _pickle cPickle dill cloudpickle marshal", "load loads")),
    ("pickle", 0, "string", qualify_names("jsonpickle", "decode loads")),
    ("yaml", 0, "stream", qualify_names("yaml", "unsafe_load unsafe_load_all")),
    ("path", 0, "file", ["open", *qualify_names("io codecs aiofiles gzip", "open")]),
    ("path", 0, "path name", qualify_names("os", "open remove unlink rmdir mkdir makedirs listdir scandir chmod")),
    ("path", 0, "path src", ["shutil.rmtree", *_COPY_FUNCTIONS]),
    ("path", 1, "dst", _COPY_FUNCTIONS),
    ("path", 0, "path_or_file directory", qualify_names("flask quart", "send_file send_from_directory")),
    ("path", 0, "path", qualify_names(f"{_RESPONSE_MODULES} aiohttp.web", "FileResponse")),
    ("template", 0, "source", qualify_names("flask quart", "render_template_string stream_template_string")),
    ("template", 0, "source template_string text", qualify_names("jinja2 django.template mako.template", "Template")),
    ("redirect", 0, "location to", qualify_names("flask quart bottle werkzeug.utils django.shortcuts", "redirect")),
    ("redirect", 0, "redirect_to", qualify_names("django.http", "HttpResponseRedirect HttpResponsePermanentRedirect")),
    ("redirect", 0, "url", qualify_names(_RESPONSE_MODULES, "RedirectResponse")),
    ("redirect", 0, "location", qualify_names("aiohttp.web", "HTTPFound HTTPSeeOther")),
    ("url", 0, "url", qualify_names("requests httpx", HTTP_METHODS)),
    ("url", 0, "url", qualify_names("urllib.request", "urlopen urlretrieve")),
    ("url", 1, "url", [*qualify_names("requests httpx aiohttp urllib3", "request"), "httpx.stream"]),
]
_FUNCTION_SINKS_BY_NAME: dict[str, list[tuple[SinkKind, int, list[str]]]] = {}
for _kind, _position, _keywords, _functions in _FUNCTION_SINKS:
    for _function in _functions:
        _FUNCTION_SINKS_BY_NAME.setdefault(_function, []).append((_kind, _position, _keywords.split()))
SINK_FUNCTION_NAMES = frozenset(name.rpartition(".")[2] for name in _FUNCTION_SINKS_BY_NAME)

_SQL_METHODS = "execute executemany executescript exec_driver_sql execute_sql raw fetch fetchrow fetchval fetch_all"
_PATH_METHODS = "read_text read_bytes write_text write_bytes unlink rmdir mkdir touch iterdir open"


def find_sink_calls(source: Python) -> list[SinkCall]:
    finders = (_find_function_sinks, _find_sql_methods, _find_shell_calls, _find_yaml_loads, _find_method_sinks)
    return [sink for find_sinks in finders for sink in find_sinks(source) if sink.argument]


def list_constructors(source: Python, node: ast.expr | None) -> list[str]:
    """Return the qualified names of the functions whose result `node` may be."""
    values = [value.value if isinstance(value, ast.Await) else value for value in resolve_values(source, node)]
    return [source.dotted(value.func) for value in values if isinstance(value, ast.Call)]


def is_http_client(source: Python, node: ast.expr | None) -> bool:
    if not source.has("Session", "session(", "Client(") or not source.has("requests", "httpx", "aiohttp"):
        return False
    return any(name in HTTP_CLIENTS for name in list_constructors(source, node))


def _get_any_argument(call: ast.Call, position: int, keywords: list[str]) -> ast.expr | None:
    return next(filter(None, (get_argument(call, keyword, position) for keyword in keywords or [""])), None)


def _find_function_sinks(source: Python) -> Iterator[SinkCall]:
    for call in source.find_calls_by_name(*sorted(SINK_FUNCTION_NAMES.intersection(source.called_names))):
        name = source.dotted(call.func)
        for kind, position, keywords in _FUNCTION_SINKS_BY_NAME.get(name, ()):
            is_shadowed = "." not in name and find_bindings(source, call.func)
            if not is_shadowed:
                yield SinkCall(kind, call, _get_any_argument(call, position, keywords))


def _find_sql_methods(source: Python) -> Iterator[SinkCall]:
    for call in source.find_calls_by_name(*_SQL_METHODS.split(), "text"):
        receiver = get_receiver(call)
        query = _get_any_argument(call, 0, ["sql", "query", "statement", "operation", "raw_query"])
        if not receiver or not query or isinstance(query, ast.Constant):
            continue
        if get_unqualified_name(call) == "text" and source.dotted(receiver).rpartition(".")[2] != "db":
            continue  # `db.text` is Flask-SQLAlchemy's convention
        constructors = {name.rpartition(".")[2] for name in list_constructors(source, receiver)}
        is_database = "cursor" in constructors or get_unqualified_name(receiver) == "objects"
        yield SinkCall("sql", call, query, is_database or "sqlite3.connect" in list_constructors(source, receiver))
    for call in source.find_calls_by_name("extra"):
        for keyword in call.keywords:
            if keyword.arg in ("select", "where", "tables"):
                fragments = keyword.value.values if isinstance(keyword.value, ast.Dict) else [keyword.value]
                yield from (SinkCall("sql", call, fragment) for fragment in fragments)


def _find_shell_calls(source: Python) -> Iterator[SinkCall]:
    for call in source.calls(*SUBPROCESS_FUNCTIONS):
        shell_values = resolve_values(source, get_argument(call, "shell"))
        uses_shell = any(isinstance(value, ast.Constant) and value.value for value in shell_values)
        command = get_argument(call, "args", 0)
        lists = [value.elts for value in resolve_values(source, command) if isinstance(value, ast.List | ast.Tuple)]
        if uses_shell and not lists:
            yield SinkCall("shell", call, command)
        for words in filter(None, lists):
            prefix = " ".join(get_string_value(word) or "?" for word in words[:2])
            if uses_shell:
                yield SinkCall("shell", call, words[0])
            elif len(words) > 2 and re.fullmatch(r"(\S*/)?(ba|da|z)?sh -[a-z]*c", prefix):
                yield SinkCall("shell", call, words[2])
    for call in source.find_calls_by_name("exec_command") if source.has("paramiko") else ():
        yield SinkCall("shell", call, get_argument(call, "command", 0))


def _find_yaml_loads(source: Python) -> Iterator[SinkCall]:
    for call in source.calls("yaml.load", "yaml.load_all"):
        receiver = get_receiver(call)
        if receiver and ("yaml" not in source.imports.values() or list_constructors(source, receiver)):
            continue  # an instance of ruamel's `YAML`
        loader = get_argument(call, "Loader", 1)
        if loader is None or is_constant(loader, None):
            is_unsafe = not has_unpacked_arguments(call)
        else:
            is_unsafe = _is_unsafe_loader(source, loader)
        if is_unsafe:
            yield SinkCall("yaml", call, get_argument(call, "stream", 0))


def _is_unsafe_loader(source: Python, loader: ast.expr) -> bool:
    """Return whether `loader` is one of PyYAML's unrestricted loaders, or a direct subclass of one."""
    classes = resolve_values(source, loader)
    definitions = [binding.target for value in classes for binding in find_bindings(source, value)]
    bases = [*definition.bases for definition in definitions if isinstance(definition, ast.ClassDef)]
    return any(re.fullmatch(r"yaml\.(\w+\.)?C?(Unsafe)?Loader", source.dotted(node)) for node in classes + bases)


def _find_method_sinks(source: Python) -> Iterator[SinkCall]:
    for call in source.find_calls_by_name(*_PATH_METHODS.split()):
        receiver = get_receiver(call)
        is_path_open = any(isinstance(value, ast.BinOp) for value in resolve_values(source, receiver))
        if (
            get_unqualified_name(call) != "open"
            or is_path_open
            or "pathlib.Path" in list_constructors(source, receiver)
        ):
            yield SinkCall("path", call, receiver)
    for call in source.find_calls_by_name("save") if source.has(".files") else ():
        values = resolve_values(source, get_receiver(call))
        attributes = [*source.find_descendants(value, ast.Attribute) for value in values]
        if any(attribute.attr == "files" for attribute in attributes):  # Werkzeug's `FileStorage`
            yield SinkCall("path", call, get_argument(call, "dst", 0))
    for call in source.find_calls_by_name("from_string") if source.has("jinja", "django.template") else ():
        receiver = get_receiver(call)
        constructors = {*list_constructors(source, receiver)}
        is_unrestricted = constructors & {"jinja2.Environment", "django.template.Engine"}
        if is_unrestricted or get_unqualified_name(receiver) == "jinja_env":
            yield SinkCall("template", call, get_argument(call, "source", 0))
    for call in source.find_calls_by_name(*HTTP_METHODS.split(), "request"):
        if is_http_client(source, get_receiver(call)):
            yield SinkCall("url", call, get_argument(call, "url", int(get_unqualified_name(call) == "request")))
