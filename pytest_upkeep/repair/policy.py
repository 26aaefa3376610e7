"""The rules that a patch must obey, evaluated on the patch alone."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from ..airlock.sandbox.tree_copy import build_exclusion_matcher
from ..audit.path_patterns import build_path_matcher
from ..host import secret_detection
from ..settings import Settings
from ..sources import file_types
from .patch import Change, Patch, decode_change, format_git_diff, is_binary_change, is_inside_tree
from .task import Task

DEAD_CODE_PASS_ID = "p05"

_PROTECTED_PATH = re.compile(
    r"(^|/)\.git([/ .]|$|attributes$|modules$|ignore$)|(^|/)git~\d"
    r"|^(\.github/(workflows|actions)|\.circleci|\.ci|\.buildkite|\.gitlab|\.husky|\.githooks|\.upkeep)/"
    r"|^(\.gitlab-ci\.yml|azure-pipelines\.yml|\.travis\.yml|jenkinsfile|\.pre-commit-config\.yaml)$"
    r"|^(upkeep\.toml|\.upkeepignore)$|(^|/)\.?pytest\.(ini|toml)$"
    r"|(\.lockb?|shrinkwrap\.json|-lock\.(json|yaml)|(^|/)go\.sum|(^|/)pylock\.[\w.]*toml)$",
    re.IGNORECASE,
)
_TEST_DEFINITION = re.compile(
    r"^([ \t]*+)((?:async +)?def +test\w*|func +Test\w*|(?:it|test)\([^,\n]*|@test\b.*|#\[test\]).*"
    r"((?>(?:\n(?:\1[ \t].*|[ \t]*+$))*))",
    re.MULTILINE,
)
_ASSERTION = re.compile(r"^[ \t]*+([^#\n]{0,200}?(?:\bassert|\.raises\(|\.warns\(|\bexpect\().*)", re.MULTILINE)
_SUPPRESSION = re.compile(
    r"\b(?:noqa|nosec|nolint)\b|(?:upkeep|type|pyright|mypy|ty): *ignore|pylint: *(?:disable|skip)|shellcheck +disable"
    r"|eslint-disable|@ts-(?:ignore|nocheck|expect-error)|pragma: *no cover|#!?\[(?:allow\(|ignore)|@Disabled"
    r"|(?:pytest|mark|unittest)\.(?:skip|xfail|importorskip|expectedFailure)|\bskipTest\b|@skip|@expectedFailure"
    r"|\b(?:it|test|describe)\.(?:skip|only)\b|\bx(?:it|describe)\(|\bt\.Skip|__test__ *= *False"
    r"|collect_ignore|pytest_(?:collection_modifyitems|ignore_collect)|--deselect|@generated|do not edit",
    re.IGNORECASE,
)
_PYTEST_SECTION = re.compile(rb"^\[(?:tool:)?pytest\].*(?>(?:\n(?!\[).*)*)", re.MULTILINE)


class _TextChange(NamedTuple):
    path: str
    before: str
    after: str


class _TestDefinition(NamedTuple):
    name: str
    body: str  # without whitespace


def find_violations(task: Task, patch: Patch, settings: Settings) -> list[str]:
    """Return a message for each rule that `patch` violates."""
    return [*_check_paths(task, patch, settings), *_check_size(patch, settings), *_check_content(patch)]


def _is_test_path(path: str) -> bool:
    return file_types.detect_role(path, file_types.detect_language(path, b"")) == "test"


def _is_in_scope(task: Task, change: Change) -> bool:
    """Return whether `change` is to a file of `task`, a new test, or a test that names or imports such a file."""
    if not task.paths or change.path in task.paths:
        return True
    name = PurePosixPath(change.path).name
    if name == "conftest.py" or not _is_test_path(change.path):
        return False
    if change.before is None:
        return _is_test_path(name)
    imports = re.findall(r"^[ \t]*+(?:from|import) .*", change.before.decode(errors="replace"), re.MULTILINE)
    references = " ".join([change.path, *imports])
    modules = filter(None, map(_get_module_name, task.paths))
    return any(re.search(rf"(?<![^\W_]){re.escape(module.strip('_'))}(?![^\W_])", references) for module in modules)


def _get_module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem


def _check_paths(task: Task, patch: Patch, settings: Settings) -> Iterator[str]:
    is_protected = build_path_matcher(settings.protect, "protect")
    is_excluded = build_exclusion_matcher(settings)
    for change in patch:
        path = change.path
        if not is_inside_tree(path):
            yield f"{path} is outside the tree"
        elif _PROTECTED_PATH.search(path) or is_protected(path) or is_excluded(path):
            yield f"{path} is protected"
        elif not _is_in_scope(task, change):
            yield f"{path} is not one of the task's files or their tests"
        elif _deletes_flagged_code(task, change):
            yield f"{path} was deleted, not repaired"
        elif _extract_protected_settings(path, change.before) != _extract_protected_settings(path, change.after):
            yield f"the settings of upkeep and pytest in {path} are protected"


def _deletes_flagged_code(task: Task, change: Change) -> bool:
    """Return whether `change` deletes or empties a file with findings. A file with only dead code may be emptied."""
    pass_ids = {finding.pass_id for finding in task.findings if finding.path == change.path}
    if change.after is None:
        return bool(pass_ids)
    return not change.after.strip() and bool(pass_ids - {DEAD_CODE_PASS_ID})


def _extract_protected_settings(path: str, content: bytes | None) -> object:
    """Return a comparable value for the upkeep and pytest settings in the `content` of `path`."""
    name = PurePosixPath(path).name
    if name in ("tox.ini", "setup.cfg"):
        return [section.strip() for section in _PYTEST_SECTION.findall(content or b"")]
    if name != "pyproject.toml":
        return None
    try:
        tools = tomllib.loads((content or b"").decode("utf-8-sig")).get("tool", {})
        return tools.get("upkeep"), tools.get("pytest")
    except ValueError, AttributeError, RecursionError:
        return "unreadable"


def _check_size(patch: Patch, settings: Settings) -> Iterator[str]:
    if len(patch) > settings.max_patch_files:
        yield f"it changes {len(patch)} files, and max-patch-files is {settings.max_patch_files}"
    elif (size := len(format_git_diff(patch))) > settings.max_patch_bytes:
        yield f"its diff has {size:,} bytes, and max-patch-bytes is {settings.max_patch_bytes:,}"


def _check_content(patch: Patch) -> Iterator[str]:
    """Check the files of `patch` together, so that content may move between them."""
    changes = []
    for change in patch:
        if is_binary_change(change):
            yield f"{change.path} is binary"
        else:
            before, after = (text.replace("\r\n", "\n") for text in decode_change(change))
            changes.append(_TextChange(change.path, before, after))
    yield from _check_secrets(changes)
    yield from _check_tests([change for change in changes if _is_test_path(change.path)])
    yield from _check_suppressions([change for change in changes if not change.path.endswith((".md", ".rst"))])


def _check_secrets(changes: list[_TextChange]) -> Iterator[str]:
    existing_values = {
        secret.value for change in changes for secret in secret_detection.find_secrets(change.before, change.path)
    }
    for change in changes:
        secrets = secret_detection.find_secrets(change.after, change.path)
        if any(secret.is_certain and secret.value not in existing_values for secret in secrets):
            yield f"{change.path} gains a secret"


def _check_suppressions(changes: list[_TextChange]) -> Iterator[str]:
    old_suppressions = _count_matches(_SUPPRESSION, (change.before for change in changes))
    new_suppressions = _count_matches(_SUPPRESSION, (change.after for change in changes))
    if added := new_suppressions - old_suppressions:
        yield f"it adds a suppression, or skips a test ({', '.join(added)})"


def _check_tests(changes: list[_TextChange]) -> Iterator[str]:
    if removed := _find_removed_tests(changes):
        yield f"it removes a test ({', '.join(removed)})"
    elif _removes_assertion(changes):
        yield "it removes an assertion from the tests"


def _find_removed_tests(changes: list[_TextChange]) -> Counter[str]:
    """Return the names of the tests of which neither the name nor the body remains."""
    old_tests = _parse_tests(change.before for change in changes)
    new_tests = _parse_tests(change.after for change in changes)
    missing_names = Counter(test.name for test in old_tests) - Counter(test.name for test in new_tests)
    missing_bodies = Counter(test.body for test in old_tests) - Counter(test.body for test in new_tests)
    names_with_intact_body = Counter(test.name for test in old_tests if test.body and test.body not in missing_bodies)
    return missing_names - names_with_intact_body


def _parse_tests(texts: Iterable[str]) -> list[_TestDefinition]:
    return [
        _TestDefinition(name, "".join(body.split()))
        for text in texts
        for _, name, body in _TEST_DEFINITION.findall(text)
    ]


def _removes_assertion(changes: list[_TextChange]) -> bool:
    """Return whether more assertions are removed than replaced. An assertion in a new file is no replacement."""
    old_assertions = _count_matches(_ASSERTION, (change.before for change in changes))
    new_assertions = _count_matches(_ASSERTION, (change.after for change in changes))
    in_existing_files = _count_matches(_ASSERTION, (change.after for change in changes if change.before))
    return (old_assertions - new_assertions).total() > (in_existing_files - old_assertions).total()


def _count_matches(pattern: re.Pattern[str], texts: Iterable[str]) -> Counter[str]:
    return Counter(match for text in texts for match in pattern.findall(text))
