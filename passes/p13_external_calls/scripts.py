"""Downloads in shell scripts."""

import re
from collections.abc import Iterator

from pytest_upkeep.analysis.python.network import is_fetch
from pytest_upkeep.analysis.shell.statements import get_command_name, get_next_statement, get_pipe_reader
from pytest_upkeep.api import Hit, Hits, Shell
from pytest_upkeep.sources.shell import ShellInvocation, get_enclosing_statement, get_normalized_word, is_status_checked

from .definition import PASS

_INTERPRETERS_AND_WRITERS = ("sh", "bash", "zsh", "python", "python3", "tee")
_NO_FILE = ("", "-", "/dev/null")
_UPLOAD_OPTIONS = ("--data", "--form", "--upload-file", "--request", "--json")


def _iter_downloads(source: Shell, *programs: str) -> Iterator[ShellInvocation]:
    """Yield the transfers by `programs`, with variables expanded, unless they forward unknown options."""
    for invocation in filter(is_fetch, source.runs(*programs)):
        words = []
        for word in invocation.words:
            variable = re.fullmatch(r"\$\{?(\w+)(\[[@*]\]|:?[-+].*)?\}?", word)
            values = source.values.get(variable[1], []) if variable else []
            words += [word, *re.findall(r"[^\s()]+", " ".join(values[:20]))]
        if {"$@", "$*", "${@}"}.isdisjoint(words):
            yield invocation._replace(words=tuple(words))


@PASS.rule(
    Shell,
    name="download-without-timeout",
    category="hardening",
    cwe=1088,
    roles="main",
    why="A stalled server blocks the script: indefinitely with curl, and for hours with the 20 attempts of wget.",
    remedy="Give curl `--max-time`, or `--connect-timeout` with `--speed-time`. Give wget `--timeout`.",
    bad='#!/bin/sh\ncurl -fsS "$URL"\n',
    good='#!/bin/sh\ncurl -fsS --max-time 30 "$URL"\n',
)
def check_download_without_timeout(source: Shell) -> Hits:
    """curl or wget has no timeout option and no configuration file, and does not run under `timeout`."""
    for download in _iter_downloads(source, "curl", "wget"):
        if "timeout" in download.wrappers or download.has("", "--connect-timeout", "--config"):
            continue
        if download.name == "wget" and not download.has("T", "--timeout", "--read-timeout"):
            yield Hit(download.line, "`wget` has the default timeout of 15 minutes for each attempt")
        elif download.name == "curl" and not download.has("myYK", "--max-time", "--speed-"):
            yield Hit(download.line, "`curl` has no timeout")


@PASS.rule(
    Shell,
    name="curl-accepts-errors",
    category="hardening",
    cwe=252,
    roles="main",
    why="Without `--fail`, curl exits with status 0 for a 404 or a 500, and the error page is saved or executed.",
    remedy="Add `--fail`.",
    bad='#!/bin/sh\ncurl -m 30 -o tool "$URL"\n',
    good='#!/bin/sh\ncurl -m 30 -fo tool "$URL"\n',
)
def check_curl_accepts_errors(source: Shell) -> Hits:
    """curl has no `--fail` and does not output the HTTP status, and either its output is saved or executed, or it
    sends data and its exit status is tested."""
    redirected = {write.node for write in source.writes}
    executors = {invocation.node.start_byte for invocation in source.runs(*_INTERPRETERS_AND_WRITERS)}
    for download in _iter_downloads(source, "curl"):
        if download.has("fwIiDK", "--fail", "--write-out", "--include", "--dump-header", "--config"):
            continue
        if "--head" in download.words:
            continue
        reader = get_pipe_reader(download.node)
        has_output_file = download.has("O", "--remote-name") or download.value("o", "--output") not in _NO_FILE
        if has_output_file or download.node in redirected or (reader and reader.start_byte in executors):
            yield Hit(download.line, "`curl` has no `--fail`, so an error page is treated as the download")
        elif not reader and download.has("dFTX", *_UPLOAD_OPTIONS) and _is_status_tested(download):
            yield Hit(download.line, "The status of `curl` is tested, but without `--fail` an HTTP error is a success")


def _is_status_tested(invocation: ShellInvocation) -> bool:
    statement = get_enclosing_statement(invocation.node)
    if statement.type == "list" and get_command_name(statement.children[-1]) in ("true", ":"):
        return False
    next_text = get_normalized_word(get_next_statement(statement))
    return is_status_checked(invocation.node) or bool(re.match(r"(if )?(\[+|test) \$\?", next_text))
