"""What a run covered: the files that it checked, fully or in part, and the files that it excluded."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from ..records import RunScope, Scan, Target, Verdict
from ..sources import file_types

_OTHER_TEXT = "other text"
_SUFFIXES_BY_LANGUAGE = {
    "C": "c h",
    "C#": "cs",
    "C++": "cc cpp hpp",
    "Cython": "pyx",
    "Dart": "dart",
    "Elixir": "ex exs",
    "Go": "go",
    "Java": "java",
    "JavaScript": "cjs js jsx mjs",
    "Kotlin": "kt",
    "Lua": "lua",
    "Perl": "pl",
    "PHP": "php",
    "PowerShell": "ps1",
    "R": "r",
    "Ruby": "rb",
    "Rust": "rs",
    "Scala": "scala",
    "SQL": "sql",
    "Svelte": "svelte",
    "Swift": "swift",
    "TypeScript": "ts tsx",
    "Vue": "vue",
    "Zig": "zig",
}
_LANGUAGE_NAMES = {suffix: name for name, suffixes in _SUFFIXES_BY_LANGUAGE.items() for suffix in suffixes.split()}


def compute_scope(
    targets: Mapping[str, Target],
    scans: Mapping[str, Scan],
    verdicts: Iterable[Verdict],
    get_exclusion_reason: Callable[[str], str],
    *,
    is_narrowed: bool,
) -> RunScope:
    """Count each of `targets` once, by what `verdicts` show of it.

    `get_exclusion_reason` explains a path that has no verdict. A file absent from `scans` is classified by name.
    """
    checked_paths = set()
    reported_paths = set()
    for verdict in verdicts:
        reported_paths.add(verdict.path)
        if verdict.outcome != "error":
            checked_paths.add(verdict.path)
    excluded: Counter[str] = Counter()
    text_only: Counter[str] = Counter()
    has_unanalysed_code = False
    for path, target in targets.items():
        if path not in checked_paths:
            reason = get_exclusion_reason(path) if target.digest else target.excluded
            if path in reported_paths:
                reason = "ended in an error"
            excluded[_format_reason(reason)] += 1
            continue
        scan = scans.get(path)
        language = scan.language if scan else file_types.detect_language(path, b"")
        role = scan.role if scan else file_types.detect_role(path, language)
        if role == "excluded" or target.excluded:
            text_only[_format_reason(target.excluded) or "generated or vendored"] += 1
        elif role == "fixture":
            text_only["test data"] += 1
        elif scan and scan.unchecked_reason:
            text_only["cannot be analysed"] += 1
        elif language == "other-code":
            text_only[_LANGUAGE_NAMES.get(path.rpartition(".")[2].lower(), "other code")] += 1
            has_unanalysed_code = True
        elif language in ("text", "translation"):
            text_only[_OTHER_TEXT] += 1
    return RunScope(
        file_count=len(targets),
        excluded=dict(excluded.most_common()),
        text_only=dict(text_only.most_common()),
        is_narrowed=is_narrowed,
        has_unanalysed_code=has_unanalysed_code,
    )


def _format_reason(reason: str) -> str:
    """Turn a clause about one file, such as "it is binary", into the label of a count."""
    return reason.removeprefix("it is ").removeprefix("it was ").removeprefix("it ")
