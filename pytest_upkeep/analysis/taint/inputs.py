"""The expressions and parameters through which external data enters a program."""

import ast
import re
from collections.abc import Iterator

from ...sources.python import Function, Python, get_argument, get_string_value
from ..python.ast_helpers import format_node, get_dotted_name, get_receiver, get_unqualified_name
from ..python.dataflow import find_bindings
from ..source_cache import cache_per_source
from .records import URL_SINKS, VALIDATED, Origin
from .sinks import HTTP_CLIENTS, HTTP_METHODS, is_http_client, qualify_names


def split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FRAMEWORKS = split_words(
    "django rest_framework ninja flask quart werkzeug fastapi starlette litestar sanic tornado bottle pyramid falcon"
)
# No HTTP client's request has these attributes, so they identify a server's request without a framework's import.
_SERVER_ATTRIBUTES = split_words("GET POST FILES COOKIES META args form query_params path_params match_info get_json")
_OWN_URL_ATTRIBUTES = split_words("path path_info full_path get_full_path url")
_REQUEST_ATTRIBUTES = split_words("body data json values files cookies headers query query_string get_data referrer")
_REQUEST_ATTRIBUTES |= _SERVER_ATTRIBUTES | _OWN_URL_ATTRIBUTES | {"view_args", "stream", "post"}
_REQUEST_CLASSES = split_words("Request HttpRequest WebSocket")
_TORNADO_METHODS = split_words("get_argument get_arguments get_query_argument get_body_argument")
_DOWNLOAD_FUNCTIONS = frozenset([*qualify_names("requests httpx", f"{HTTP_METHODS} request"), "urllib.request.urlopen"])
_ROUTE_DECORATORS = split_words(f"{HTTP_METHODS} route api_route websocket")
_TEXT_TYPES = split_words("str bytes Any dict UploadFile HttpUrl AnyUrl AnyHttpUrl")
_CONTAINER_TYPES = split_words("Optional Union list List set Sequence")
_SCALAR_TYPES = split_words("int float bool UUID UUID4 Decimal date datetime Literal PositiveInt")
_INPUT_TEXTS = (
    *(f"request.{attribute}" for attribute in sorted(_SERVER_ATTRIBUTES)),
    *("sys.argv", "parse_args(", "PATH_INFO", "QUERY_STRING", "RequestHandler", ".recv("),
)


@cache_per_source
def list_frameworks(source: Python) -> frozenset[str]:
    """Return the web frameworks that `source` imports."""
    frameworks = _FRAMEWORKS.intersection(name.partition(".")[0] for name in source.imports.values())
    return frameworks | {"aiohttp"} if "aiohttp.web" in source.imports.values() else frameworks


def may_have_input(source: Python) -> bool:
    """Return whether `source` may read an input. This is much faster than a search with `find_input`."""
    frameworks = list_frameworks(source)
    if frameworks and (source.has("request", "_data", "kwargs[", "route(") or frameworks - {"django"}):
        return True
    return source.has(*_INPUT_TEXTS) or bool(source.calls(*_DOWNLOAD_FUNCTIONS, *HTTP_CLIENTS))


def find_input(source: Python, node: ast.expr) -> Origin | None:
    """Return the origin of `node` if it reads a request, the command line or a download."""
    if isinstance(node, ast.Attribute):
        return _find_attribute_input(source, node)
    if isinstance(node, ast.Name):
        return Origin("argv", "sys.argv") if source.imports.get(node.id) == "sys.argv" else None
    key = node.slice if isinstance(node, ast.Subscript) else None
    if isinstance(node, ast.Call):
        name, receiver = get_unqualified_name(node), get_receiver(node)
        if name in ("parse_args", "parse_known_args") and not list_frameworks(source):
            return Origin("argv", format_node(node))
        is_client_call = name in _ROUTE_DECORATORS and is_http_client(source, receiver)
        if is_client_call or name in ("recv", "recvfrom") or source.dotted(node.func) in _DOWNLOAD_FUNCTIONS:
            return Origin("download", format_node(node.func))
        if name in _TORNADO_METHODS and "tornado" in list_frameworks(source):
            return Origin("request", format_node(node))
        if name in _REQUEST_ATTRIBUTES:
            return find_input(source, node.func)
        key = node.args[0] if name == "get" and node.args else None
    if get_string_value(key) in ("PATH_INFO", "QUERY_STRING"):  # WSGI
        return Origin("request", format_node(node), frozenset(URL_SINKS))
    return None


def _find_attribute_input(source: Python, node: ast.Attribute) -> Origin | None:
    if node.attr == "argv" and source.dotted(node) == "sys.argv":
        return Origin("argv", "sys.argv")
    if node.attr in ("cleaned_data", "validated_data") and list_frameworks(source):
        return Origin("request", format_node(node), frozenset({VALIDATED}))
    if node.attr not in _REQUEST_ATTRIBUTES:
        return None
    if get_dotted_name(node) == "self.path":
        is_request = any(base.endswith("HTTPRequestHandler") for base in _list_base_names(source, node))
    else:
        is_request = (node.attr in _SERVER_ATTRIBUTES or bool(list_frameworks(source))) and _is_request(
            source, node.value
        )
    if not is_request:
        return None
    flags = {*URL_SINKS} if node.attr in _OWN_URL_ATTRIBUTES else set()
    if node.attr == "FILES":
        flags.add("path")  # Django removes the directories from an upload's name
    if node.attr == "META":
        flags.add(VALIDATED)  # the server sets some of its entries
    return Origin("request", format_node(node), frozenset(flags))


def _is_request(source: Python, node: ast.expr) -> bool:
    name = source.dotted(node)
    if name in ("self.request", "flask.request", "quart.request", "bottle.request"):
        return True
    if not isinstance(node, ast.Name):
        return False
    for binding in find_bindings(source, node):
        if get_dotted_name(binding.value) == "self.request":
            return True
        if isinstance(binding.target, ast.arg):
            annotation = binding.target.annotation
            if not annotation:
                return name == "request"
            package = source.dotted(annotation).partition(".")[0]
            class_name = get_unqualified_name(annotation)
            if package in list_frameworks(source):
                return class_name in _REQUEST_CLASSES or class_name.endswith("Request")
            return name == "request" and "django" in list_frameworks(source) and package not in ("requests", "httpx")
    return False


def _list_base_names(source: Python, node: ast.AST) -> list[str]:
    owner = next((outer for outer in source.iter_ancestors(node) if isinstance(outer, ast.ClassDef)), None)
    return [get_unqualified_name(base) for base in owner.bases] if owner else []


def list_annotation_types(annotation: ast.expr | None) -> list[ast.expr]:
    """Return the types in `annotation` other than None, through unions, `Annotated` and lists."""
    match annotation:
        case None | ast.Constant(value=None):
            return []
        case ast.BinOp():
            return list_annotation_types(annotation.left) + list_annotation_types(annotation.right)
        case ast.Tuple():
            return [*list_annotation_types(element) for element in annotation.elts]
        case ast.Subscript(slice=ast.Tuple(elts=[first, *_])) if get_unqualified_name(annotation.value) == "Annotated":
            return list_annotation_types(first)
        case ast.Subscript():
            is_container = get_unqualified_name(annotation.value) in _CONTAINER_TYPES
            return list_annotation_types(annotation.slice) if is_container else [annotation.value]
    return [annotation]


def is_scalar_type(annotation: ast.expr | None) -> bool:
    types = list_annotation_types(annotation)
    return bool(types) and all(get_unqualified_name(node) in _SCALAR_TYPES for node in types)


def is_free_text(source: Python, annotation: ast.expr | None, default: ast.expr | None) -> bool:
    """Return whether Pydantic accepts any string for a field or parameter with `annotation` and `default`."""
    calls = [*source.find_descendants(node, ast.Call) for node in (annotation, default) if node]
    if any(get_argument(call, "pattern") or get_argument(call, "regex") for call in calls):
        return False
    return not annotation or any(
        get_unqualified_name(node) in _TEXT_TYPES for node in list_annotation_types(annotation)
    )


def _list_routes(function: Function) -> list[str]:
    decorators = [node for node in function.decorator_list if isinstance(node, ast.Call)]
    routes = [
        get_string_value(get_argument(decorator, "path", 0) or get_argument(decorator, "rule"))
        for decorator in decorators
        if get_unqualified_name(decorator) in _ROUTE_DECORATORS
    ]
    return [route for route in routes if route is not None and route[:1] in ("/", "")]


def parse_route(route: str) -> dict[str, list[Origin]]:
    """Return the origins of each parameter in a Flask or Django `route`; none for one that cannot be free text."""
    matches = [
        *((name, converter) for converter, name in re.findall(r"(?<!\?P)<(?:(\w+)[^:<>]*:)?(\w+)>", route)),
        *re.findall(r"\(\?P<(\w+)>([^)]*)\)", route),
    ]
    parameters: dict[str, list[Origin]] = {}
    for name, converter in matches:
        parameters[name] = []
        if converter in ("path", ".*", ".+"):
            parameters[name] = [Origin("request", name)]
        elif converter in ("", "str", "string") or converter.startswith("[^/"):
            parameters[name] = [Origin("request", name, frozenset({"path"}))]  # it has no slash
    return parameters


def find_endpoint_input(source: Python, function: Function, parameter: ast.arg) -> list[Origin] | None:
    """Return the origins of `parameter` if a framework fills it from the request, and otherwise None.

    A "field" origin has no `member` yet, and its `owner` is the annotation's dotted name.
    """
    name = parameter.arg
    if name == "pk" and any(base.endswith("ViewSet") for base in _list_base_names(source, function)):
        return parse_route("<pk>")["pk"]
    routes = _list_routes(function)
    for route in routes:
        if name in (route_parameters := parse_route(route)):
            return route_parameters[name]
    frameworks = list_frameworks(source)
    is_fastapi = frameworks & {"fastapi", "ninja"} or (not frameworks and any("{" in route for route in routes))
    if not routes or not is_fastapi or name in ("self", "request"):
        return None
    default = _get_default(function, parameter)
    calls = [*source.find_descendants(node, ast.Call) for node in (parameter.annotation, default) if node]
    if any(get_unqualified_name(call) in ("Depends", "Security") for call in calls):
        return None
    if is_free_text(source, parameter.annotation, default):
        is_segment = any(f"{{{name}}}" in route for route in routes)
        return [Origin("request", name, frozenset({"path"} if is_segment else ()))]
    return [Origin("field", name, owner=source.dotted(node)) for node in list_annotation_types(parameter.annotation)]


def _get_default(function: Function, parameter: ast.arg) -> ast.expr | None:
    arguments = function.args
    positional = zip(reversed(arguments.posonlyargs + arguments.args), reversed(arguments.defaults), strict=False)
    defaults = dict([*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)])
    return defaults.get(parameter)


def iter_url_patterns(source: Python) -> Iterator[tuple[ast.Call, ast.expr, list[str], str]]:
    """Yield each registration of a view, with the view, the suffixes of its handlers' names, and the route."""
    django_patterns = source.calls(*qualify_names("django.urls django.conf.urls", "path re_path url"))
    for call in django_patterns + source.find_calls_by_name("add_url_rule"):
        route = get_string_value(get_argument(call, "route", 0))
        view = get_argument(call, "view_func") or get_argument(call, "view", 1 if call in django_patterns else 2)
        while isinstance(view, ast.Call) and get_unqualified_name(view) != "as_view" and view.args:
            view = view.args[0]  # a decorator such as `login_required`
        if not route or not view:
            continue
        if isinstance(view, ast.Call) and (view_class := get_receiver(view)):
            yield call, view_class, [f".{method}" for method in (*HTTP_METHODS.split(), "dispatch", "kwargs")], route
        else:
            yield call, view, [""], route
