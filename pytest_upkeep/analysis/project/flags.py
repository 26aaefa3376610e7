"""Command-line flags: those that the code accepts, and those that pages and messages tell users to pass."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...sources import file_types
from ...sources.base import Source
from ...sources.doc import Doc
from ...sources.python import Python, get_string_value
from ..docs.prose_extraction import MAX_LINE_LENGTH, describes_removal
from ..index import Index, fact
from .manifests import manifests
from .options import DECLARING_FUNCTIONS

FLAG = r"--(?<![\w-]--)[a-z][\w-]*[a-z0-9]"
# These libraries derive flags from the names of parameters or fields, or from a usage text.
_FLAG_GENERATORS = {"absl", "cleo", "cyclopts", "docopt", "fire", "jsonargparse", "tap", "traitlets", "typer", "tyro"}
_OUTPUT_FUNCTIONS = ("print", "echo", "secho", "write", "exit", "info", "warn", "warning", "error", "critical")
_LAUNCHER = r"^(sudo |python3? -m |python3? |\./|(uv|poetry) run )"
_END_OF_OWN_ARGUMENTS = r"""[|;&#"'(]| -- | (?:run|exec|runpip|shell|[\w/]+\.py) """


class FileFlags(NamedTuple):
    declared: list[str]  # as options of a parser
    literal: list[str]  # in any way, such as in a call of another program
    has_generated: bool  # whether the file derives flags from other names
    normalizes: bool = False  # whether its parser treats `-` and `_` alike


class FlagMention(NamedTuple):
    line: int
    flag: str
    command: str  # the words before the first flag of its command line, if it is in one


class ProjectFlags(NamedTuple):
    programs: set[str]  # the names of entry points, and the paths of scripts that declare flags
    declared: set[str]
    literal: set[str]
    has_generated: bool


@fact(Source, roles="main example excluded")
def file_flags(source: Source) -> FileFlags | None:
    if isinstance(source, Doc) or source.language in ("translation", "json") or re.search(r"\.(\d|txt)$", source.name):
        return None
    if not isinstance(source, Python):
        literal = sorted(set(re.findall(FLAG, source.text)))
        return FileFlags([], literal, has_generated=False) if literal else None
    generators = {name.partition(".")[0] for name in source.imports.values()} & _FLAG_GENERATORS
    if not generators and not source.has("--", "user_options"):
        return None
    strings = {node.value for node in source.nodes(ast.Constant) if type(node.value) is str}
    names = {node.id for node in source.nodes(ast.Name)} | {node.arg for node in source.nodes(ast.keyword)}
    has_template = any(re.match(r"--(no-)?($|[{%])", text) for text in strings)
    is_extensible = "user_options" in names or bool(source.find_calls_by_name("parse_known_args"))
    calls = source.find_calls_by_name(*DECLARING_FUNCTIONS, "Option", "make_option", "add")
    arguments = [get_string_value(argument) or "" for call in calls for argument in call.args]
    declared = {flag for text in arguments if " " not in text for flag in re.findall(FLAG, text)}
    pattern = FLAG if "docopt" in generators else rf"(?:^|/)({FLAG})(?=$|[=/])"
    found = declared | {flag for text in strings if "--" in text for flag in re.findall(pattern, text)}
    base_names = {source.dotted(base) for node in source.nodes(ast.ClassDef) for base in node.bases}
    normalizes = "token_normalize_func" in strings | names or (
        "argparse.ArgumentParser" in base_names and "_" in strings
    )
    return FileFlags(sorted(declared), sorted(found), bool(generators) or has_template or is_extensible, normalizes)


def collect_project_flags(index: Index) -> ProjectFlags:
    files = {path: found for path, found in index.facts(file_flags).items() if found}
    entry_points = [point for manifest in index.compute_once(manifests).values() for point in manifest.entry_points]
    literal = {flag for found in files.values() for flag in found.literal}
    if any(found.normalizes for found in files.values()):
        literal |= {flag.replace("_", "-") for flag in literal}
    return ProjectFlags(
        {point.name for point in entry_points if point.is_program} | {path for path in files if files[path].declared},
        {flag for found in files.values() for flag in found.declared},
        literal,
        any(found.has_generated for found in files.values()),
    )


@fact(Source, roles="main")
def flag_mentions(source: Source) -> list[FlagMention]:
    if not source.has("--") or file_types.is_historical_document(source.path):
        return []
    if isinstance(source, Doc):
        # A page may declare a flag in an example of its own.
        mentions = [mention for mention in _iter_page_mentions(source) if not source.has(f'"{mention.flag}"')]
        return [mention for mention in mentions if not describes_removal(source, mention.line)]
    return list(_iter_message_mentions(source)) if isinstance(source, Python) else []


def shown_commands(page: Doc) -> Iterator[tuple[int, str]]:
    """Yield each code span and each line of a code block that may be a command line, without its prompt."""
    yield from page.spans
    for block in page.blocks:
        if block.language not in ("python", "py", "pycon", "diff"):
            for line, text in enumerate(block.code.split("\n"), block.line):
                yield line, text[:MAX_LINE_LENGTH].strip().removeprefix("$ ")


def _iter_page_mentions(page: Doc) -> Iterator[FlagMention]:
    spans = set(page.spans)
    for line, text in shown_commands(page):
        if "--" in text and (not text.startswith("-") or (line, text) in spans):
            own_text = re.split(_END_OF_OWN_ARGUMENTS, re.sub(_LAUNCHER, "", text))[0]
            command = "" if text.startswith("-") else own_text.partition(" -")[0]
            for flag in re.findall(rf"(?<![^\s\[])({FLAG})(?![\w*<{{-])", own_text):
                yield FlagMention(line, flag, command)


def _iter_message_mentions(source: Python) -> Iterator[FlagMention]:
    """Yield the flags in help texts, exception messages, log records and printed text."""
    for node in source.nodes(ast.Constant) if source.has(" --", "`--", "'--") else ():
        text = node.value
        if type(text) is not str or "--" not in text or " " not in text or isinstance(source.parent(node), ast.Expr):
            continue
        call = next((outer for outer in source.iter_ancestors(node) if isinstance(outer, ast.Call)), None)
        is_output = call and (
            isinstance(source.parent(call), ast.Raise)
            or source.dotted(call.func).rpartition(".")[2] in (*DECLARING_FUNCTIONS, *_OUTPUT_FUNCTIONS)
        )
        for match in re.finditer(rf"({FLAG})(?![\w*<{{%-])", text) if is_output else ():
            lines = range(node.lineno, min(node.end_lineno or 0, node.lineno + 200) + 1)
            line = next((line for line in lines if match[1] in source.lines[line - 1]), node.lineno)
            quoted_command = re.search(r"""(?<!\w)[`'"](\w[^`'"]*) $""", text[: match.start()][-100:])
            yield FlagMention(line, match[1], quoted_command[1].partition(" -")[0] if quoted_command else "")
