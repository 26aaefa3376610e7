"""The origins of an expression's value, traced backwards through one file."""

import ast
import re
from collections.abc import Iterable

from msgspec import structs

from ...sources.python import FUNCTIONS, Python, get_string_value
from ..python.ast_helpers import format_node, get_dotted_name, get_receiver, get_unqualified_name
from ..python.dataflow import Binding, find_reaching_bindings, get_scope, resolve_values
from . import inputs, strings
from .guards import confines_paths, find_guard
from .inputs import split_words
from .names import get_enclosing_class, get_qualified_name, resolve_definition
from .records import INTERPOLATED, LOCAL_PREFIX, LOCATION_SINKS, URL_SINKS, VALIDATED, Origin, add_flags

MAX_ORIGINS = 30
MAX_DEPTH = 40

_SQL_KEYWORDS = re.compile(
    r"(?is)\b(select\s.*\bfrom|insert\s.*\binto|delete\s+from|where\s|order\s+by|pragma\s|truncate\s|set\s.*="
    r"|(create|drop|alter)\s+(\w+\s+){0,2}(table|index|view|database|schema|user|role))|^\s*(select|update)\s"
)
# The functions whose result is harmless in any sink.
_SANITIZERS = split_words(
    "int float bool len round abs ord hash id sum range UUID uuid4 Decimal hexdigest hex isoformat strftime getpid "
    "secure_filename get_valid_filename slugify quote_plus urlencode url_for reverse reverse_lazy token_hex "
    "Identifier Literal Placeholder quote_name quote_ident quote_identifier escape_string mogrify count time "
    "mkdtemp mkstemp gettempdir NamedTemporaryFile TemporaryDirectory list2cmdline object"
)
_PATH_SANITIZERS = split_words("basename safe_join relative_to")
# The functions and methods whose result contains their arguments, and the methods whose result contains the receiver.
_ARGUMENT_PROPAGATORS = split_words(
    "str repr bytes list tuple set sorted reversed dict next iter enumerate zip dedent cleandoc unquote "
    "unquote_plus b64decode urlsafe_b64decode fromhex unhexlify decompress loads dumps BytesIO StringIO abspath "
    "realpath normpath expanduser dirname splitext fspath urlparse urlsplit parse_qs Request SQL compile force_str"
)
_RECEIVER_PROPAGATORS = split_words(
    "strip lstrip rstrip lower upper title capitalize casefold encode decode split rsplit splitlines partition "
    "rpartition removeprefix removesuffix ljust rjust zfill read readline readlines json text copy keys dict to_dict "
    "resolve absolute expanduser with_suffix as_posix getvalue geturl"
)
_PATH_CONSTRUCTORS = split_words("Path PurePath PosixPath joinpath")
_LOOKUP_METHODS = split_words("get getlist getall pop setdefault")
_MUTATORS = split_words("append extend insert add write")


class Tracer:
    """Traces the expressions of one file. `calls` collects the calls that "result" origins refer to."""

    def __init__(self, source: Python) -> None:
        self.source = source
        self.calls: dict[ast.Call, int] = {}  # the index of each
        self._origins: dict[ast.AST, list[Origin]] = {}
        self._depth = 0

    def trace(self, node: ast.expr | None) -> list[Origin]:
        """Return the origins of the value of `node`."""
        if node is None or self._depth > MAX_DEPTH:
            return []
        if node not in self._origins:
            self._origins[node] = []  # ends the cycle of a variable that a loop updates
            self._depth += 1
            origins = list(dict.fromkeys(self._trace_node(node)))
            self._depth -= 1
            if len(origins) > MAX_ORIGINS:
                origins = sorted(origins, key=lambda origin: origin.kind == "unknown")[:MAX_ORIGINS]
            self._origins[node] = self._apply_guards(node, origins)
        return self._origins[node]

    def trace_all(self, nodes: Iterable[ast.expr | None]) -> list[Origin]:
        return [*self.trace(node) for node in nodes]

    def _apply_guards(self, node: ast.expr, origins: list[Origin]) -> list[Origin]:
        is_read = isinstance(node, ast.Name | ast.Attribute | ast.Subscript) or get_unqualified_name(node) == "get"
        if not is_read or all(origin.kind == "sql-text" for origin in origins):
            return origins
        guard = find_guard(self.source, node)
        if guard == "allowlist":
            return []
        if guard == "condition":
            return add_flags(origins, VALIDATED, *(LOCATION_SINKS if confines_paths(self.source, node) else URL_SINKS))
        return add_flags(origins, VALIDATED) if guard else origins

    def _trace_node(self, node: ast.expr) -> list[Origin]:
        if isinstance(node, ast.Constant):
            return _trace_text(node.value) if isinstance(node.value, str) else []
        if origin := inputs.find_input(self.source, node):
            return [origin]
        if parts := strings.split_string(self.source, node):
            return self._trace_parts(parts)
        match node:
            case ast.Name():
                return self._trace_variable(node)
            case ast.Attribute():
                return self._trace_attribute(node)
            case ast.Call():
                return self._trace_call(node)
            case ast.Subscript():
                return self._trace_item(node, node.value, node.slice)
            case ast.BinOp(op=ast.Div()):
                return self.trace_all([node.left, node.right])
            case ast.BinOp(op=ast.Mult()):
                return self.trace_all(side for side in (node.left, node.right) if isinstance(side, ast.List))
            case ast.BoolOp():
                return self.trace_all(node.values if isinstance(node.op, ast.Or) else node.values[-1:])
            case ast.IfExp():
                return self.trace_all([node.body, node.orelse])
            case ast.Await() | ast.NamedExpr() | ast.Starred():
                return self.trace(node.value)
            case ast.List() | ast.Tuple() | ast.Set():
                return self.trace_all(node.elts)
            case ast.Dict():
                return self.trace_all(node.keys)  # what iteration gives; `_trace_item` reads the values
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self.trace(node.elt)
            case ast.DictComp():
                return self.trace(node.key)
        return []

    def _trace_parts(self, parts: list[str | ast.expr]) -> list[Origin]:
        """Return the origins of a concatenation. Only its start, or what follows a bare scheme, selects a host."""
        origins = _trace_text(" ".join(part for part in parts if isinstance(part, str)))
        prefix = ""
        for part in parts:
            if not isinstance(part, str):
                selects_host = re.fullmatch(r"((\w+:)?//)?", prefix)
                is_mapping = isinstance(part, ast.Dict)
                part_origins = self._trace_item(part, part, None) if is_mapping else self.trace(part)
                part_origins = [_label_interpolation(origin, part) for origin in part_origins]
                origins += add_flags(part_origins, INTERPOLATED, *(() if selects_host else URL_SINKS))
            prefix = (prefix + (part if isinstance(part, str) else "?"))[:20]
        return origins

    def _trace_variable(self, node: ast.Name) -> list[Origin]:
        origins = []
        for binding in find_reaching_bindings(self.source, node):
            origins += self._trace_binding(binding)
            is_mutable = isinstance(binding.value, ast.List | ast.Set | ast.ListComp)
            if is_mutable or get_unqualified_name(binding.value) in ("list", "set", "StringIO"):
                origins += self._trace_mutations(node, binding)
        return origins

    def _trace_mutations(self, node: ast.Name, binding: Binding) -> list[Origin]:
        origins = []
        for reference in get_scope(self.source, binding.target).get_references(node.id):
            method = self.source.parent(reference)
            if isinstance(method, ast.Attribute) and method.attr in _MUTATORS:
                call = self.source.parent(method)
                origins += self.trace_all(call.args[-1:]) if isinstance(call, ast.Call) else []
        return origins

    def _trace_binding(self, binding: Binding) -> list[Origin]:
        target, kind, value = binding
        if isinstance(target, ast.arg):
            return self._trace_parameter(target)
        if kind == "augmentation":
            return add_flags(self.trace(value), INTERPOLATED, *URL_SINKS)
        pattern = self.source.parent(target)
        if not value or not isinstance(pattern, ast.Tuple | ast.List):
            return self.trace(value)
        index = next(index for index, element in enumerate(pattern.elts) if element is target)
        is_loop = isinstance(self.source.parent(pattern), ast.For | ast.AsyncFor | ast.comprehension)
        return self._trace_element(value, index, is_loop=is_loop)

    def _trace_element(self, value: ast.expr, index: int, *, is_loop: bool) -> list[Origin]:
        """Return the origins of the element at `index` in `value`, or in each of its items if `is_loop`."""
        if isinstance(value, ast.Call) and is_loop:
            name, receiver = get_unqualified_name(value), get_receiver(value)
            if name == "items" and receiver:
                return self._trace_item(value, receiver, None) if index else self.trace(receiver)
            if name in ("enumerate", "zip"):
                columns = [None, *value.args] if name == "enumerate" else [*value.args]
                return self.trace_all(columns[index : index + 1])
        rows = resolve_values(self.source, value)
        if is_loop:
            rows = [*(row.elts if isinstance(row, ast.List | ast.Tuple) else [row]) for row in rows]
        if all(isinstance(row, ast.Tuple | ast.List) for row in rows):
            return [
                *self.trace_all(row.elts[index : index + 1]) for row in rows if isinstance(row, ast.Tuple | ast.List)
            ]
        origins = add_flags(self.trace(value), *([VALIDATED] if is_loop else []))
        return [structs.replace(origin, member=str(index)) if origin.kind == "result" else origin for origin in origins]

    def _trace_parameter(self, parameter: ast.arg) -> list[Origin]:
        function = self.source.parent(self.source.parent(parameter) or parameter)
        if inputs.is_scalar_type(parameter.annotation):
            return []
        if not isinstance(function, FUNCTIONS) or parameter.arg in ("self", "cls"):
            return [Origin("unknown", parameter.arg)]
        origins = inputs.find_endpoint_input(self.source, function, parameter)
        if origins is not None:
            return origins
        owner = get_qualified_name(self.source, function)
        return [Origin("parameter", parameter.arg, owner=owner, member=parameter.arg)]

    def _trace_attribute(self, node: ast.Attribute) -> list[Origin]:
        if get_dotted_name(node.value) in ("self", "cls") and (owner := get_enclosing_class(self.source, node)):
            bindings = find_reaching_bindings(self.source, node)
            defaults = get_scope(self.source, node, "self.").get_references(node.attr)
            statements = [self.source.parent(default) for default in defaults]
            values = [
                statement.value
                for statement in statements
                if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value
                if self.source.parent(statement) is owner
            ]
            if not bindings and not values:
                return [Origin("unknown", get_dotted_name(node))]
            return [*self._trace_binding(binding) for binding in bindings] + self.trace_all(values)
        if node.attr in ("id", "pk", "pid", "size", "status_code", "db_table", "__name__", "__tablename__"):
            return []
        origins = [
            structs.replace(origin, member=origin.member or node.attr) if origin.kind == "field" else origin
            for origin in self._relabel(self.trace(node.value), node)
        ]
        return (
            add_flags(origins, "path") if node.attr in ("name", "stem", "suffix") and self._is_path(node) else origins
        )

    def _is_path(self, node: ast.Attribute) -> bool:
        return any(
            get_unqualified_name(value) in _PATH_CONSTRUCTORS for value in resolve_values(self.source, node.value)
        )

    def _relabel(self, origins: list[Origin], node: ast.expr) -> list[Origin]:
        """Extend each label that `node` starts with, so that a message names the item and not only its container."""
        if not any(origin.kind in ("request", "field", "argv") for origin in origins):
            return origins
        label = format_node(node)
        return [
            structs.replace(origin, label=label) if label.startswith(origin.label or " ") else origin
            for origin in origins
        ]

    def _trace_item(self, node: ast.expr, container: ast.expr, key: ast.expr | None) -> list[Origin]:
        """Return the origins of `container[key]`. The key only selects a value, so a lookup table sanitises it."""
        key_text = get_string_value(key)
        owner = get_enclosing_class(self.source, node) if get_unqualified_name(container) == "kwargs" else None
        if key_text and owner and inputs.list_frameworks(self.source):  # a class-based view's URL parameters
            owner_name = f"{get_qualified_name(self.source, owner)}.kwargs"
            return [Origin("parameter", format_node(node), owner=owner_name, member=key_text)]
        mappings = [value for value in resolve_values(self.source, container) if isinstance(value, ast.Dict)]
        if not mappings:
            origins = self._relabel(self.trace(container), node)
            is_last_segment = get_unqualified_name(container) in ("split", "rsplit", "splitext") and key is not None
            return add_flags(origins, VALIDATED, *LOCATION_SINKS) if is_last_segment else origins
        items: list[tuple[ast.expr | None, ast.expr]] = [
            *zip(mapping.keys, mapping.values, strict=True) for mapping in mappings
        ]
        for reference in get_scope(self.source, node).get_references(get_dotted_name(container)):
            item = self.source.parent(reference)
            if isinstance(item, ast.Subscript) and isinstance(item.ctx, ast.Store):
                assignment = self.source.parent(item)
                items += [(item.slice, assignment.value)] if isinstance(assignment, ast.Assign) else []
        return self.trace_all(
            value for item_key, value in items if not key_text or get_string_value(item_key) in (key_text, None)
        )

    def _trace_call(self, call: ast.Call) -> list[Origin]:
        name, receiver = get_unqualified_name(call), get_receiver(call)
        dotted_name = self.source.dotted(call.func)
        if isinstance(call.func, ast.Name):
            name = dotted_name.rpartition(".")[2]
        callee = resolve_definition(self.source, call.func)
        is_local_function = callee.startswith(LOCAL_PREFIX) and isinstance(call.func, ast.Name)
        origins = None if is_local_function else self._trace_library_call(call, name, receiver)
        if origins is not None:
            return origins
        if not callee:
            return [Origin("unknown", _format_call(call))]
        return [Origin("result", _format_call(call), call_index=self.calls.setdefault(call, len(self.calls)))]

    def _trace_library_call(self, call: ast.Call, name: str, receiver: ast.expr | None) -> list[Origin] | None:
        """Return the origins of the result of a well-known function or method, or None for any other."""
        dotted_name = self.source.dotted(call.func)
        if name in _SANITIZERS or dotted_name == "shlex.join":
            return []
        if name == "quote":
            return add_flags(self.trace_all(call.args[:1]), "shell", "sql", "code", "template", *URL_SINKS)
        if name in _PATH_SANITIZERS:
            return add_flags(self.trace_all([*call.args, receiver]), "path")
        if name in _PATH_CONSTRUCTORS or dotted_name in ("os.path.join", "posixpath.join"):
            return self.trace_all([receiver, *call.args[:1]]) + add_flags(self.trace_all(call.args[1:]), *URL_SINKS)
        if dotted_name in ("urllib.parse.urljoin", "filter"):
            return self.trace_all(call.args)
        if name == "map" and len(call.args) == 2:
            function_name = get_unqualified_name(call.args[0])
            if function_name in _SANITIZERS or function_name == "quote":
                return []
            return self.trace(call.args[1]) if function_name == "str" else None
        if name in _ARGUMENT_PROPAGATORS and call.args:
            return self.trace(call.args[0])
        if dotted_name in ("os.getenv", "os.environ.get"):
            return [Origin("unknown", _format_call(call))]
        if not receiver:
            return None
        if name in ("replace", "sub", "translate"):
            return self._trace_substitution(call, name, receiver)
        if not self.trace(receiver) and resolve_definition(self.source, receiver):
            return None  # a function of an imported module
        if name in _LOOKUP_METHODS or name == "values":
            if any(get_unqualified_name(keyword.value) in _SANITIZERS for keyword in call.keywords):
                return []  # Flask's `type=int`
            return self._trace_item(call, receiver, next(iter(call.args), None)) + self.trace_all(call.args[1:2])
        return self.trace(receiver) if name in _RECEIVER_PROPAGATORS else None

    def _trace_substitution(self, call: ast.Call, name: str, receiver: ast.expr) -> list[Origin]:
        subject = call.args[-1] if name == "sub" and call.args else receiver
        pattern = get_string_value(call.args[0]) if call.args else None
        flags: tuple[str, ...] = (VALIDATED, *LOCATION_SINKS)
        if pattern in ("'", '"', "`") or (pattern or "").startswith("[^"):
            flags += ("sql", "shell")
        elif pattern and (not re.search(r"[./\\;]", pattern) if name == "replace" else pattern.startswith("^")):
            flags = ()  # it removes no special character, or only a prefix
        replacements = self.trace_all(call.args[1:2]) if name == "replace" else []
        return add_flags(self.trace(subject), *flags) + add_flags(replacements, INTERPOLATED, *URL_SINKS)


def _format_call(call: ast.Call) -> str:
    return f"{get_dotted_name(call.func) or get_unqualified_name(call)}(...)"


def _label_interpolation(origin: Origin, part: ast.expr) -> Origin:
    """Name a value that is not a known input after the variable `part` through which it first enters a string."""
    name = get_dotted_name(part)
    is_renamed = name and origin.kind in ("unknown", "parameter", "result") and INTERPOLATED not in origin.flags
    return structs.replace(origin, label=name) if is_renamed else origin


def _trace_text(text: str) -> list[Origin]:
    return [Origin("sql-text")] if _SQL_KEYWORDS.search(text[:300]) else []
