"""Flows from external input to a query, a command, code, a path, a template, a redirect or a URL."""

import ast
import re
from collections.abc import Callable

from pytest_upkeep.analysis.taint.flows import Flow, Location, find_flows
from pytest_upkeep.analysis.taint.summaries import summarize_taint as summarize_taint  # registers the fact
from pytest_upkeep.api import Hit, Hits, Index

from .definition import NON_TEST_ROLES, PASS

_ORIGIN_DESCRIPTIONS = {  # in order of priority
    "request": "The request value `{}`",
    "download": "Network data from `{}`",
    "argv": "The command-line value `{}`",
    "unknown": "`{}`",
}
_VIEW = (
    "import flask, os, pickle, requests, shlex\n\ndef view():\n    value = flask.request.args['value']\n    return {}\n"
)


def _report_flows(index: Index, kinds: str, effect: str, is_reported: Callable[[Flow], bool]) -> Hits:
    """Yield a hit for the most harmful flow at each location. An unvalidated request value is a defect."""
    priorities = list(_ORIGIN_DESCRIPTIONS)
    flows = [flow for flow in index.compute_once(find_flows) if flow.sink.kind in kinds.split() and is_reported(flow)]
    flows_by_line: dict[tuple[str, int], Flow] = {}
    for flow in sorted(flows, key=lambda flow: (priorities.index(flow.origin.kind), flow.is_validated)):
        flows_by_line.setdefault((flow.location.path, flow.location.line), flow)
    for flow in flows_by_line.values():
        path = flow.location.path
        subject = _ORIGIN_DESCRIPTIONS[flow.origin.kind].format(flow.origin.label)
        if flow.origin_path != path:
            subject += f" in {flow.origin_path}"
        message = f"{subject} {effect.format(flow.sink.callee)}"
        if flow.sink_path != path:
            message += f" in {flow.sink_path}"
        is_referrer = flow.sink.kind == "redirect" and re.search(r"(?i)referr?er", flow.origin.label)
        if flow.origin.kind == "request" and not flow.is_validated and not is_referrer:
            yield Hit(_create_span(flow.location), message, path)
        else:
            yield Hit(_create_span(flow.location), message, path, severity="medium", category="hardening")


def _create_span(location: Location) -> ast.expr:
    """Return a node with the lines of `location`, so that a suppression comment on its last line applies."""
    return ast.Constant(None, lineno=location.line, end_lineno=location.last_line)


def _is_input_or_interpolated(flow: Flow) -> bool:
    return flow.origin.kind != "unknown" or flow.is_interpolated


def _is_remote(flow: Flow) -> bool:
    return flow.origin.kind in ("request", "download")


@PASS.rule(
    Index,
    name="sql-injection",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=89,
    aliases="S608 B608 S610 B610 S611 B611",
    why="A quote in the value ends the literal, and the rest of the value runs as SQL.",
    remedy="Pass the value as a query parameter. Check an identifier against an allowlist.",
    bad=_VIEW.format('db.execute(f"SELECT id FROM users WHERE name = {value}")'),
    good=_VIEW.format('db.execute("SELECT id FROM users WHERE name = ?", [value])'),
)
def check_sql_injection(index: Index) -> Hits:
    """A request value reaches the SQL text of a DB-API, Django, SQLAlchemy or pandas call, directly or through
    first-party calls. It is a hardening finding if the value has passed an unrecognised check, comes from the command
    line or the network, or is of unknown origin and interpolated into the text."""
    return _report_flows(index, "sql", "is part of the SQL text that is passed to `{}`", _is_input_or_interpolated)


@PASS.rule(
    Index,
    name="shell-injection",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=78,
    aliases="S602 S605 B602 B605",
    why="A space in the value splits an argument, and `;` or `$(...)` runs another command.",
    remedy="Pass a list of arguments with no shell, or wrap the value in `shlex.quote`.",
    bad=_VIEW.format("os.system(f'tar xf {value}')"),
    good=_VIEW.format("os.system(f'tar xf {shlex.quote(value)}')"),
)
def check_shell_injection(index: Index) -> Hits:
    """A request value reaches a command that a shell parses: `os.system`, `shell=True`, `sh -c` and the like. Other
    values give hardening findings, as for `sql-injection`."""
    return _report_flows(index, "shell", "is not quoted in the shell command of `{}`", _is_input_or_interpolated)


@PASS.rule(
    Index,
    name="data-evaluated",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=95,
    aliases="S307 B307 S102 B102 eval-used W0123 exec-used W0122",
    why="Whoever controls the text can run any code.",
    remedy="Use `ast.literal_eval`, `json.loads` or `getattr`.",
    bad=_VIEW.format("eval(value)"),
    good=_VIEW.format("int(value)"),
)
def check_data_evaluated(index: Index) -> Hits:
    """A request value reaches `eval` or `exec`. Any other non-constant value is a hardening finding."""
    return _report_flows(index, "code", "is run as Python by `{}`", lambda flow: True)


@PASS.rule(
    Index,
    name="unsafe-deserialisation",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=502,
    aliases="S506 B506 S301 B301 S302 B302",
    why="The document can name any Python callable, and loading the document calls it.",
    remedy="Use `yaml.safe_load`, or JSON.",
    bad=_VIEW.format("pickle.loads(value.encode())"),
    good=_VIEW.format("flask.json.loads(value)"),
)
def check_unsafe_deserialisation(index: Index) -> Hits:
    """A request value reaches `pickle`, `marshal`, `dill`, `jsonpickle` or an unrestricted YAML loader. Network and
    command-line data, and any document for such a YAML loader, give hardening findings."""
    effect = "is loaded by `{}`, which can construct any Python object"
    return _report_flows(
        index, "pickle yaml", effect, lambda flow: flow.sink.kind == "yaml" or flow.origin.kind != "unknown"
    )


@PASS.rule(
    Index,
    name="path-traversal",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=22,
    why="A value such as `../../secret`, or an absolute path, reaches files outside the directory.",
    remedy="Resolve the joined path, and reject it unless `is_relative_to` the directory.",
    bad=_VIEW.format("open(os.path.join(ROOT, value), 'rb')"),
    good=_VIEW.format("open(os.path.join(ROOT, os.path.basename(value)), 'rb')"),
)
def check_path_traversal(index: Index) -> Hits:
    """A request value that may contain a slash reaches a path that is opened, sent, listed, moved or deleted, with
    no sanitiser on the way. Network data, and a value that is tested without handling `..`, give hardening findings."""
    return _report_flows(index, "path", "is part of the path that is passed to `{}`", _is_remote)


@PASS.rule(
    Index,
    name="template-injection",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=1336,
    why="Template syntax in the value is evaluated, which exposes the context and usually runs arbitrary code.",
    remedy="Keep the template constant, and pass the value in its context.",
    bad=_VIEW.format("flask.render_template_string(f'Hello {value}')"),
    good=_VIEW.format("flask.render_template_string('Hello {{ name }}', name=value)"),
)
def check_template_injection(index: Index) -> Hits:
    """A request value reaches the source of a Jinja, Django or Mako template. Network and command-line data give
    hardening findings."""
    effect = "is compiled as a template by `{}`"
    return _report_flows(index, "template", effect, lambda flow: flow.origin.kind != "unknown")


@PASS.rule(
    Index,
    name="open-redirect",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=601,
    why="A link to this site can send its users to any other site, which makes phishing credible.",
    remedy="Accept only local paths or listed hosts, as Django's `url_has_allowed_host_and_scheme` does.",
    bad=_VIEW.format("flask.redirect(value)"),
    good=_VIEW.format("flask.redirect(f'/search?q={value}')"),
)
def check_open_redirect(index: Index) -> Hits:
    """A request value is the start or the host of a redirect's target, with no test on the way. Network data, and
    the `Referer` header, which only leads back to the previous page, give hardening findings."""
    return _report_flows(index, "redirect", "selects the host that `{}` redirects to", _is_remote)


@PASS.rule(
    Index,
    name="request-forgery",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=918,
    aliases="S310 B310",
    why="The sender can make this program call internal services that the sender cannot reach.",
    remedy="Check the URL's host against an allowlist, or append the value to a fixed base URL.",
    bad=_VIEW.format("requests.get(value, timeout=5).text"),
    good=_VIEW.format("requests.get(f'https://example.org/{value}', timeout=5).text"),
)
def check_request_forgery(index: Index) -> Hits:
    """A request value is the start or the host of a URL that requests, httpx, aiohttp or urllib fetches, with no
    test on the way. Network data is a hardening finding."""
    return _report_flows(index, "url", "selects the host that `{}` connects to", _is_remote)
