"""The flows from inputs to sinks in a whole repository, found by joining the files' summaries."""

import posixpath
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..index import Index
from .records import INTERPOLATED, LOCAL_PREFIX, VALIDATED, CallSite, FileSummary, Origin, Sink
from .summaries import summarize_taint

MAX_STEPS_PER_SINK = 2000
MAX_CALL_DEPTH = 4
MAX_ALIAS_DEPTH = 5

type Definition = tuple[str, str]  # a path and a qualified name
type CallReference = tuple[str, int]  # a path and an index in its calls


class Location(NamedTuple):
    path: str
    line: int
    last_line: int


class Flow(NamedTuple):
    sink: Sink
    sink_path: str
    location: Location  # the sink, or the call that passes a complete query or command to a wrapper of the sink
    origin: Origin  # of the kind "request", "download", "argv" or "unknown"
    origin_path: str
    is_interpolated: bool
    is_validated: bool


class _Step(NamedTuple):
    origin: Origin
    path: str
    flags: frozenset[str]  # those of the steps between this one and the sink
    stack: tuple[tuple[CallReference, Definition], ...]  # the calls whose results are being traced
    location: Location
    interpolation: tuple[str, str] | None = None  # the label and path of the value where it entered a string


def find_flows(index: Index) -> list[Flow]:
    """Return the unsanitised flows into every sink. Use it through `Index.compute_once`."""
    summaries = {path: summary for path, summary in index.facts(summarize_taint).items() if summary}
    graph = _CallGraph(summaries, index.paths)
    return [*graph.trace_sink(path, sink) for path, summary in summaries.items() for sink in summary.sinks]


def _create_flow(sink: Sink, sink_path: str, step: _Step) -> Flow:
    origin, origin_path = step.origin, step.path
    if origin.kind == "unknown" and step.interpolation:
        label, origin_path = step.interpolation
        origin = Origin("unknown", label)
    is_interpolated, is_validated = INTERPOLATED in step.flags, VALIDATED in step.flags
    return Flow(sink, sink_path, step.location, origin, origin_path, is_interpolated, is_validated)


class _CallGraph:
    def __init__(self, summaries: dict[str, FileSummary], paths: frozenset[str]) -> None:
        self._summaries = summaries
        self._definitions: dict[Definition, Definition | None] = {}
        self._modules: dict[str, list[str]] = defaultdict(list)  # the paths, by each possible absolute name
        for path in summaries:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                if not start or "/".join([*parts[:start], "__init__.py"]) not in paths:
                    self._modules[".".join(parts[start:])].append(path)

    def trace_sink(self, path: str, sink: Sink) -> list[Flow]:
        location = Location(path, sink.line, sink.last_line)
        pending = deque(_Step(origin, path, frozenset(), (), location) for origin in sink.origins)
        visited: set[_Step] = set()
        flows = []
        is_certain = sink.is_certain
        while pending and len(visited) < MAX_STEPS_PER_SINK:
            step = pending.popleft()
            step = step._replace(flags=step.flags | step.origin.flags)
            if INTERPOLATED in step.origin.flags:
                step = step._replace(interpolation=(step.origin.label, step.path))
            if step in visited or sink.kind in step.flags:
                continue
            visited.add(step)
            origin = step.origin
            if origin.kind == "sql-text":
                is_certain = True
            elif origin.kind == "parameter":
                pending += self._trace_parameter(step, sink)
            elif origin.kind == "result":
                pending += self._trace_result(step)
            elif origin.kind == "field":
                pending += self._trace_field(step)
            else:
                flows.append(_create_flow(sink, path, step))
        return flows if is_certain else []

    def _trace_parameter(self, step: _Step, sink: Sink) -> Iterator[_Step]:
        function = (step.path, step.origin.owner)
        is_returning = bool(step.stack) and step.stack[-1][1] == function
        callers = [step.stack[-1][0]] if is_returning else self._callers.get(function, [])
        summary = self._summaries[step.path].functions.get(step.origin.owner)
        name = step.origin.member
        position = str(summary.parameters.index(name)) if summary and name in summary.parameters else ""
        calls = [(path, self._summaries[path].calls[call_index]) for path, call_index in callers]
        is_passed = any(name in call.arguments or position in call.arguments for _, call in calls)
        is_constructor = step.origin.owner.endswith(".__init__")
        is_private = step.origin.owner.rpartition(".")[2].startswith("_") and not is_constructor
        is_routed = any(name in call.arguments and call.is_route for _, call in calls)
        if not is_returning and not is_routed and not (is_private and is_passed):
            yield step._replace(origin=Origin("unknown", step.origin.label))  # there may be other callers
        is_wrapper = sink.kind in ("sql", "shell") and INTERPOLATED not in step.flags and not step.stack
        for path, call in calls:
            location = Location(path, call.line, call.last_line) if is_wrapper and not call.is_route else step.location
            for origin in call.arguments.get(name) or call.arguments.get(position, []):
                stack = step.stack[:-1] if is_returning else ()
                yield step._replace(origin=origin, path=path, stack=stack, location=location)

    def _trace_result(self, step: _Step) -> Iterator[_Step]:
        reference = (step.path, step.origin.call_index)
        function = self._resolve_callee(step.path, self._summaries[step.path].calls[step.origin.call_index])
        summary = self._summaries[function[0]].functions.get(function[1]) if function else None
        if not function or not summary or summary.results is None or len(step.stack) >= MAX_CALL_DEPTH:
            yield step._replace(origin=Origin("unknown", step.origin.label))
            return
        for origin in summary.results.get(step.origin.member) or summary.results.get("", []):
            yield step._replace(origin=origin, path=function[0], stack=(*step.stack, (reference, function)))

    def _trace_field(self, step: _Step) -> Iterator[_Step]:
        owner = step.origin.owner if "." in step.origin.owner else LOCAL_PREFIX + step.origin.owner
        if self._resolve(step.path, f"{owner}.{step.origin.member}"):
            yield step._replace(origin=Origin("request", step.origin.label))

    @cached_property
    def _callers(self) -> dict[Definition, list[CallReference]]:
        callers = defaultdict(list)
        for path, summary in self._summaries.items():
            for call_index, call in enumerate(summary.calls):
                if function := self._resolve_callee(path, call):
                    callers[function].append((path, call_index))
        return callers

    def _resolve_callee(self, path: str, call: CallSite) -> Definition | None:
        return self._resolve(path, call.callee) or self._resolve(path, f"{call.callee}.__init__")

    def _resolve(self, path: str, name: str, depth: int = MAX_ALIAS_DEPTH) -> Definition | None:
        """Return the function or field that `name` refers to in the file `path`."""
        if (path, name) not in self._definitions:
            self._definitions[path, name] = None  # ends a cycle of aliases
            candidates = (self._resolve_member(*member, depth) for member in self._iter_members(path, name))
            self._definitions[path, name] = next(filter(None, candidates), None)
        return self._definitions[path, name]

    def _resolve_member(self, path: str, name: str, depth: int) -> Definition | None:
        summary = self._summaries[path]
        head, separator, rest = name.partition(".")
        if name in summary.functions or name in summary.text_fields or (rest == "kwargs" and head in summary.aliases):
            return path, name
        targets = summary.aliases.get(head, []) if depth else []
        return next(
            filter(None, (self._resolve(path, target + separator + rest, depth - 1) for target in targets)), None
        )

    def _iter_members(self, path: str, name: str) -> Iterator[Definition]:
        """Yield each way to split `name` into a first-party module and a name in it, the longest module first."""
        if name.startswith(LOCAL_PREFIX):
            yield path, name.removeprefix(LOCAL_PREFIX)
            return
        parts = name.lstrip(".").split(".")
        level = len(name) - len(name.lstrip("."))
        for length in reversed(range(len(parts))):
            if level:
                stem = posixpath.normpath(posixpath.join(path, *[".."] * level, *parts[:length]))
                modules = [module for module in (f"{stem}.py", f"{stem}/__init__.py") if module in self._summaries]
            else:
                modules = self._modules.get(".".join(parts[:length]), [])
            if modules:
                nearest = max(modules, key=lambda module: len(posixpath.commonpath([module, path])))
                yield nearest, ".".join(parts[length:])
