"""The cached summary of one file: what reaches its sinks, its calls' arguments and its functions' results."""

import ast
from collections import defaultdict

from ...sources.python import Function, Python
from ..index import fact
from ..python.ast_helpers import format_node, get_parameter_names, get_unqualified_name
from ..python.dataflow import resolve_values
from . import inputs
from .expressions import Tracer
from .names import get_qualified_name, resolve_definition
from .records import CallSite, FileSummary, FunctionSummary, Origin, Sink
from .sinks import SinkCall, find_sink_calls

_FORWARDED_TYPES = (ast.Name, ast.JoinedStr, ast.Constant)
_UNTRACED = Origin("unknown", "an argument")


@fact(Python, roles="main example")
def summarize_taint(source: Python) -> FileSummary | None:
    """A file with no input and no SQL or shell sink only records how it forwards its parameters."""
    tracer = Tracer(source)
    sinks = [_summarize_sink(tracer, sink_call) for sink_call in find_sink_calls(source)]
    sinks = [sink for sink in sinks if sink.origins]
    is_complete = inputs.may_have_input(source) or any(sink.kind in ("sql", "shell") for sink in sinks)
    functions = {}
    returns = defaultdict(list)
    for statement in source.nodes(ast.Return):
        if statement.value:
            returns[source.get_enclosing_function(statement)].append(statement.value)
    for function in source.functions:
        values = returns[function]
        is_traced = is_complete or any(_builds_string(value) for value in values)
        is_special = function.name.startswith("__")  # such as `__repr__`, which is not called by name
        results = _trace_results(tracer, values) if is_traced and values and not is_special else None
        functions[get_qualified_name(source, function)] = FunctionSummary(_list_positional(source, function), results)
    calls = _summarize_calls(tracer, is_complete=is_complete) + _summarize_url_patterns(source)
    summary = FileSummary(sinks, calls, functions, _list_aliases(source), _list_text_fields(source))
    return summary if sinks or calls or functions or summary.aliases else None


def _summarize_sink(tracer: Tracer, sink_call: SinkCall) -> Sink:
    kind, call, argument, is_certain = sink_call
    location: ast.expr = call
    if kind == "path":  # the defect is where the path is joined
        values = resolve_values(tracer.source, argument)
        location = next((value for value in values if get_unqualified_name(value) == "join"), call)
    callee = get_unqualified_name(call) if kind in ("sql", "path") else format_node(call.func)
    origins = tracer.trace(argument)
    if kind in ("code", "yaml") and not origins and not isinstance(argument, ast.Constant | ast.JoinedStr):
        is_constant = all(isinstance(value, ast.Constant) for value in resolve_values(tracer.source, argument))
        origins = [] if is_constant or kind == "code" else [Origin("unknown", format_node(argument))]
    return Sink(kind, callee, location.lineno, location.end_lineno or 0, origins, is_certain)


def _builds_string(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr | ast.BinOp) or get_unqualified_name(node) in ("format", "join", "replace")


def _list_positional(source: Python, function: Function) -> list[str]:
    names = [parameter.arg for parameter in function.args.posonlyargs + function.args.args]
    is_static = any(get_unqualified_name(decorator) == "staticmethod" for decorator in function.decorator_list)
    return names[1:] if isinstance(source.parent(function), ast.ClassDef) and not is_static else names


def _trace_results(tracer: Tracer, values: list[ast.expr]) -> dict[str, list[Origin]]:
    results: dict[str, list[Origin]] = defaultdict(list)
    for value in values:
        if isinstance(value, ast.Tuple):
            for index, element in enumerate(value.elts):
                results[str(index)] += tracer.trace(element)
        else:
            results[""] += tracer.trace(value)
    return dict(results)


def _summarize_calls(tracer: Tracer, *, is_complete: bool) -> list[CallSite]:
    """Return the calls that may be first-party, in the order of their indexes."""
    source = tracer.source
    for call in source.nodes(ast.Call) if is_complete else _find_forwarding_calls(source):
        if (call.args or call.keywords) and resolve_definition(source, call.func):
            tracer.calls.setdefault(call, len(tracer.calls))
    call_sites: list[CallSite] = []
    while len(call_sites) < len(tracer.calls):  # tracing an argument may add a call
        for call in list(tracer.calls)[len(call_sites) :]:
            nodes = {str(index): argument for index, argument in enumerate(call.args)}
            nodes |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
            arguments = {
                key: tracer.trace(node) if is_complete or isinstance(node, _FORWARDED_TYPES) else [_UNTRACED]
                for key, node in nodes.items()
            }
            callee = resolve_definition(source, call.func)
            call_sites.append(CallSite(callee, call.lineno, call.end_lineno or 0, arguments))
    return call_sites


def _find_forwarding_calls(source: Python) -> list[ast.Call]:
    """Return the calls with an argument that is a parameter of the calling function, or an f-string that has one."""
    parameter_names = {parameter.arg for parameter in source.nodes(ast.arg)} - {"self", "cls"}
    calls: dict[ast.Call, None] = {}
    for name in source.nodes(ast.Name):
        if name.id not in parameter_names:
            continue
        parent = source.parent(name)
        while isinstance(parent, ast.FormattedValue | ast.JoinedStr | ast.keyword):
            parent = source.parent(parent)
        if isinstance(parent, ast.Call) and parent.func is not name:
            function = source.get_enclosing_function(parent)
            if function and name.id in get_parameter_names(function):
                calls[parent] = None
    return list(calls)


def _summarize_url_patterns(source: Python) -> list[CallSite]:
    """Return each URL pattern as a call of its view, with the route's parameters as keyword arguments."""
    return [
        CallSite(name + suffix, call.lineno, call.lineno, inputs.parse_route(route), is_route=True)
        for call, view, suffixes, route in inputs.iter_url_patterns(source)
        if (name := resolve_definition(source, view))
        for suffix in suffixes
    ]


def _list_aliases(source: Python) -> dict[str, list[str]]:
    aliases = {name: [target] for name, target in source.imports.items()} if source.name == "__init__.py" else {}
    for statement in source.tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call()):
                aliases[name] = [resolve_definition(source, statement.value)]
            case ast.ClassDef():
                aliases[statement.name] = [resolve_definition(source, base) for base in statement.bases]
    return {name: [target for target in targets if target] for name, targets in aliases.items()}


def _list_text_fields(source: Python) -> list[str]:
    if not source.has("pydantic", "sqlmodel", "ninja"):
        return []
    return [
        f"{model.name}.{get_unqualified_name(field.target)}"
        for model in source.nodes(ast.ClassDef)
        for field in model.body
        if isinstance(field, ast.AnnAssign) and inputs.is_free_text(source, field.annotation, field.value)
    ]
