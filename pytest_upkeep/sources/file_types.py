"""Detecting a file's language and role from its path and its first line."""

import re
from typing import Literal

Role = Literal["main", "test", "example", "fixture"]

_SUFFIXES = {
    "python": "py pyi pyw",
    "shell": "sh bash ksh",
    "markdown": "md markdown mdx",
    "rst": "rst rest",
    "json": "json",
    "toml": "toml",
    "yaml": "yml yaml",
    "ini": "ini cfg",
    "translation": "po pot",
    "other-code": "bats c cc cjs cpp cs dart ex exs fish go h hpp java js jsx kt lua mjs php pl ps1 pyx r rb rs scala "
    "sql svelte swift ts tsx vue zig zsh",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
CODE_LANGUAGES = frozenset({"python", "shell", "other-code"})

_SHEBANG = re.compile(rb"#![^\n]*?\b(python|(?:ba|da|k)?sh\b|perl|ruby|node|zsh|fish|bats)")
_TEST = re.compile(
    r"(^|/)(tests?|testing|test_?suites?|(unit|self)tests?|__tests__|spec|e2e|dummy\w*|[\w-]+[_-]tests)/|^t/"
    r"|(^|/)(test[_-][^/]*|conftest\.py|tests?\.py)$|[_.](tests?|spec)\.\w+$|[a-z]Tests\.py$"
)
_FIXTURE = re.compile(r"(^|/)(fixtures?|test[_-]?data|__snapshots__|snapshots|golden|cassettes|corpus)/|\{\{")
_TEST_PROJECT = re.compile(r"(^|/)(test[ _-]?(cases|projects|files)|manual[ _-]tests)/.*/")
_TEST_INPUT = re.compile(
    r"/(data|roots|resources|rsrc|samples?|example_\w+|cases|inputs?|assets|(example|sample|data|test)?_?files|expected|projects?)/"
)
_TESTING = re.compile(r"(?m)^(import|from) .*(test|mock)|TestCase")
_EXAMPLE = re.compile(r"(^|/)(examples?|samples?|demos?|docs?|docs_src|doctests|tutorials?|bench(marks?)?)/")
_TOOLING = re.compile(
    r"^(scripts?|bin|dev|extras?|contrib|lab|sandbox|playground)/.*\.py$|^\.|^(tools?|experiments|ci[_-]\w+|build[_-]?(utils|tools)|misc|releas\w+|maint\w*|packaging|requirements)/"
    r"|(^|/)(setup|noxfile|versioneer|hatch_build)\.py$|(^|/)(_tools|ci)/|(^|/)docker[\w-]*/.*\.sh$"
)
_HISTORICAL_DOCUMENT = re.compile(
    r"(^|[/_.-])(change(s|log)|history|news|releases?\b|rel(ease.?)?notes|whats.?new|migrat|upgrad|deprecat|porting"
    r"|breaking|blog|posts|announce|roadmap|todo|(adr|rfc|[a-z]ep)s?/|proposal)"
)


def detect_language(path: str, head: bytes) -> str:
    """Return the language of `path` from its suffix, or else from the shebang at the start of `head`."""
    name = path.rpartition("/")[2].lower()
    suffix = name.rpartition(".")[2] if "." in name else ""
    if suffix in _LANGUAGES:
        return _LANGUAGES[suffix]
    if shebang := _SHEBANG.match(head):
        program = shebang[1].decode()
        if program in ("sh", "bash", "dash", "ksh"):
            return "shell"
        return "python" if program == "python" else "other-code"
    # Sphinx projects may keep their pages as .txt.
    if suffix == "txt" and re.match(r"(.*/)?docs?/", path) and not re.search("requirements|constraints|list", name):
        return "rst"
    return "text"


def detect_role(path: str, language: str, text: str = "") -> Role:
    """Return the role of `path`. A fixture is test data, often deliberately invalid, so it gets only the text rules."""
    is_package = path.endswith(".py") and not _TEST.search(path) and not re.search(r"\{\{|test[_-]?data/", path)
    if _FIXTURE.search(path) and not is_package:
        return "fixture"
    if _TEST_PROJECT.search(path) and not path.rpartition("/")[2].startswith("test_"):
        return "fixture"
    if test_match := _TEST.search(path):
        is_test_directory = test_match[0].endswith("/")
        if is_test_directory and _TEST_INPUT.search(path, test_match.end() - 1):
            return "fixture"
        # In a subdirectory of the tests, Python that uses no test framework is input to the tests.
        is_nested = is_test_directory and "/" in path[test_match.end() :] and not _TEST.search(path.rpartition("/")[2])
        if language == "python" and is_nested and text and not _TESTING.search(text):
            return "fixture"
        if language in CODE_LANGUAGES:
            return "test"
        if is_test_directory and not _EXAMPLE.search(path, 0, test_match.start() + 1):
            return "fixture"
    return "example" if language in CODE_LANGUAGES and _EXAMPLE.search(path) else "main"


def get_imported_role(path: str, default_role: str, importer_role: str) -> str:
    """Return the role of a module with `default_role` that is imported by "main" or "test" code."""
    if default_role in ("main", "example"):
        return default_role
    is_in_suite = path.startswith(("test/", "tests/")) or _TEST.search(path.rpartition("/")[2])
    return "test" if is_in_suite else importer_role


def is_auxiliary(path: str) -> bool:
    """Return whether `path` is an example or a maintainer's tool: run manually, on a known host, with trusted input."""
    return bool(_EXAMPLE.search(path) or _TOOLING.search(path))


def is_historical_document(path: str) -> bool:
    """Return whether `path` describes past or planned versions, and so may name things that do not exist."""
    return bool(_HISTORICAL_DOCUMENT.search(path.lower()))
