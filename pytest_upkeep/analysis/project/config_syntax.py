"""Syntax errors and duplicate keys in JSON, TOML, YAML and INI files."""

import json
import re
import tomllib
from collections import Counter
from typing import Any, NamedTuple
lazy import configparser

lazy import yaml

from ...errors import NotCheckedError
from ...sources.base import TOO_DEEPLY_NESTED, Source
from ..source_cache import cache_per_source

LANGUAGES = ("json", "toml", "yaml", "ini")
MAX_DEPTH = 200

_TEMPLATE_SYNTAX = r"(?<!\$)\{\{|\{%|<%|(?<![\w\"'])[@$]\{?[A-Z_]{3}"
_TEMPLATE_OR_INVALID_SAMPLE_PATH = r"(?i)invalid|malformed|broken|corrupt|\bbad|templates?\b|\.(in|tpl|tmpl)\."
_JSONC_PATH = (
    r"(^|/)(\.vscode/|\.zed/|\.?devcontainer|[tj]sconfig|\.eslintrc|tslint|deno\.|pyrightconfig"
    r"|biome\.|turbo\.|api-extractor|typedoc|language-configuration|\.?cspell|\.?renovate)"
)
_STRICT_INI_NAMES = ("setup.cfg", "tox.ini", "pytest.ini", "mypy.ini", ".coveragerc")


class SyntaxReport(NamedTuple):
    errors: list[tuple[int, str]]  # the line, and the parser's message
    duplicate_keys: list[tuple[int, str]]  # the line, and the key


@cache_per_source
def check_syntax(source: Source) -> SyntaxReport:
    """Parse `source` as its language. The report is empty for another language, and for a template."""
    report = SyntaxReport([], [])
    check = {"json": _check_json, "toml": _check_toml, "yaml": _check_yaml, "ini": _check_ini}.get(source.language)
    if check and source.text.strip() and not re.search(_TEMPLATE_OR_INVALID_SAMPLE_PATH, source.path):
        check(source, report)
        if (report.errors or report.duplicate_keys) and re.search(_TEMPLATE_SYNTAX, source.text):
            return SyntaxReport([], [])
    return report


def _check_json(source: Source, report: SyntaxReport) -> None:
    duplicates: set[str] = set()

    def record_duplicates(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            duplicates.update(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)

    try:
        json.loads(source.text, object_pairs_hook=record_duplicates, parse_int=len)
    except json.JSONDecodeError as error:
        is_json_lines = error.msg == "Extra data" and error.colno == 1
        is_jsonc = re.search(_JSONC_PATH, source.path) or source.text.startswith(("//", "/*"), error.pos)
        if not is_json_lines and (not is_jsonc or source.name == "package.json"):
            report.errors.append((error.lineno, error.msg))
        return
    if duplicates := {key for key in duplicates if not re.match(r"//|#|[_$]*comment|$", key)}:
        report.duplicate_keys.extend(_locate_json_duplicates(source, duplicates))


def _locate_json_duplicates(source: Source, keys: set[str]) -> list[tuple[int, str]]:
    """Return the line of each repetition of `keys`. The parser gives no positions, so this scans the tokens."""
    duplicates = []
    key_stack: list[set[str]] = []
    for token in re.finditer(r'("(?>(?:[^"\\]++|\\.)*)")(\s*:)?|[{}]', source.text):
        if token[0] == "{":
            key_stack.append(set())
        elif token[0] == "}":
            key_stack.pop()
        elif token[2] and (key := json.loads(token[1])) in keys:
            if key in key_stack[-1]:
                duplicates.append((source.get_line_number(token.start()), key))
            key_stack[-1].add(key)
    return duplicates


def _check_toml(source: Source, report: SyntaxReport) -> None:
    try:
        tomllib.loads(source.text)
    except ValueError as error:
        message, _, position = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", position)
        report.errors.append((int(line[1]) if line else max(len(source.lines) - 1, 1), message))


def _check_ini(source: Source, report: SyntaxReport) -> None:
    """Check only the files that `configparser` is known to read, since INI has many dialects."""
    if source.name not in _STRICT_INI_NAMES:
        return
    try:
        configparser.RawConfigParser().read_string(source.text)
    except configparser.DuplicateOptionError as error:
        report.duplicate_keys.append((error.lineno or 1, error.option))
    except configparser.DuplicateSectionError as error:
        report.duplicate_keys.append((error.lineno or 1, f"[{error.section}]"))
    except configparser.MissingSectionHeaderError as error:
        report.errors.append((error.lineno, "a setting comes before any section"))
    except configparser.ParsingError as error:
        report.errors.append((error.errors[0][0], "the line is neither a section nor a setting"))


def _check_yaml(source: Source, report: SyntaxReport) -> None:
    """Read parser events only, so that no tag is constructed, no alias is expanded and no recursion is needed."""
    keys: list[set[tuple[str, bool]] | None] = []  # for each open collection; None for a sequence
    child_counts: list[int] = []
    try:
        for event in yaml.parse(source.text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.CollectionEndEvent):
                keys.pop()
                child_counts.pop()
            elif isinstance(event, yaml.NodeEvent) and keys:
                seen_keys = keys[-1]
                if seen_keys is not None and child_counts[-1] % 2 == 0 and isinstance(event, yaml.ScalarEvent):
                    key = (event.value, bool(event.style) and not event.value.isidentifier())
                    if key in seen_keys and event.value != "<<" and event.start_mark:
                        report.duplicate_keys.append((event.start_mark.line + 1, event.value))
                    seen_keys.add(key)
                child_counts[-1] += 1
            if isinstance(event, yaml.CollectionStartEvent):
                keys.append(set() if isinstance(event, yaml.MappingStartEvent) else None)
                child_counts.append(0)
                if len(keys) > MAX_DEPTH:
                    raise NotCheckedError(TOO_DEEPLY_NESTED)
    except yaml.MarkedYAMLError as error:
        if "nesting" in str(error.problem):  # libyaml's own limit
            raise NotCheckedError(TOO_DEEPLY_NESTED) from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        report.errors.append((line, error.problem or "invalid syntax"))
    except yaml.YAMLError:
        report.errors.append((1, "it contains a character that YAML does not allow"))
