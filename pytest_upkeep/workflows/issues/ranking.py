"""The priority order of issues, and the file at which a fix starts. Neither needs a model or an API request."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...host.git import Git
from ...host.github.models import Issue
from ...report.disclosure import SECURITY_PASS_ID
from ...sources import file_types
from .finding_issue import FindingMarker

SKIP_LABELS = ("in-progress", "blocked", "duplicate", "wontfix", "invalid", "needs-info", "done", "merged", "has-pr")
KINDS = ("security", "data-integrity", "bug", "other")
SEVERITIES = ("critical", "high", "medium", "unrated", "low")
MAX_SYMBOLS = 20

_KIND_OF_PASS = {
    SECURITY_PASS_ID: "security",
    "p10": "data-integrity",
    "p17": "data-integrity",
    "p23": "data-integrity",
}
# Labels are compared without their punctuation, so that "Won't fix" is "wontfix".
_SYNONYMS = {
    "security": "security vulnerability",
    "data-integrity": "dataintegrity dataloss datacorruption corruption",
    "bug": "bug defect regression crash",
    "critical": "critical blocker urgent p0",
    "high": "high major p1",
    "medium": "medium moderate p2",
    "low": "low minor trivial p3 p4",
}
_CANONICAL_LABELS = {synonym: label for label, synonyms in _SYNONYMS.items() for synonym in synonyms.split()}
_CANONICAL_LABELS |= {label.replace("-", ""): label for label in SKIP_LABELS}
_LABEL_PREFIX = re.compile(r"^(?:type|kind|status|state|priority|prio|severity|area|resolution|[a-z])[ _-]|^.*[:/]")
_TRACEBACK_FRAME = re.compile(r'File "([^"\n]{1,500})", line')
_SYMBOL_REFERENCE = re.compile(r"`(?>(?:\w+\.)*)([A-Za-z_]\w{2,})[`(]|\b([A-Za-z_]\w{2,}+)\(", re.ASCII)
_TITLE_TAG = re.compile(r"\[([\w -]{1,20})\]|^([\w -]{1,20}):")


class IssueRank(NamedTuple):
    kind: str
    severity: str

    def __str__(self) -> str:
        return self.kind if self.severity == "unrated" else f"{self.kind}, {self.severity}"


def _normalize_labels(labels: Iterable[str]) -> set[str]:
    """Return the canonical names of the known `labels`: `type: Bug`, `kind/bug` and `C-bug` are all "bug"."""
    variants = (variant for label in labels for variant in (label.lower(), _LABEL_PREFIX.sub("", label.lower())))
    synonyms = (re.sub(r"[^a-z0-9]|priority|severity", "", variant) for variant in variants)
    return {_CANONICAL_LABELS[synonym] for synonym in synonyms if synonym in _CANONICAL_LABELS}


def find_skip_label(issue: Issue) -> str:
    """Return the first of `SKIP_LABELS` that `issue` has, or an empty string."""
    labels = _normalize_labels(issue.label_names)
    return next((label for label in SKIP_LABELS if label in labels), "")


def rank_issue(issue: Issue) -> IssueRank:
    """Rank `issue` by its labels, its title tags such as `[security]`, and its finding marker."""
    title_tags = ["".join(groups) for groups in _TITLE_TAG.findall(issue.title)]
    labels = _normalize_labels([*issue.label_names, *title_tags])
    default_severity = "unrated"
    if marker := FindingMarker.from_issue(issue):
        labels.add(_KIND_OF_PASS.get(marker.rule.partition("/")[0], "bug"))
        if marker.severity in SEVERITIES:
            default_severity = marker.severity
    kind = next((kind for kind in KINDS if kind in labels), "other")
    severity = next((severity for severity in SEVERITIES if severity in labels), default_severity)
    return IssueRank(kind, severity)


def sort_issues(issues: Iterable[Issue]) -> list[Issue]:
    """Sort by kind, then by severity, then least recently updated first."""

    def get_sort_key(issue: Issue) -> tuple[int, int, str, int]:
        kind, severity = rank_issue(issue)
        return KINDS.index(kind), SEVERITIES.index(severity), issue.updated_at, issue.number

    return sorted(issues, key=get_sort_key)


class StartFileLocator:
    """Resolves the paths, modules and symbols that an issue mentions to the files of `commit`."""

    def __init__(self, git: Git, commit: str) -> None:
        self._git = git
        self._commit = commit
        self._paths_by_name: dict[str, list[str]] = defaultdict(list)
        if commit:
            for path in git.read_fields("ls-tree", "-rz", "--name-only", commit):
                self._paths_by_name[path.rpartition("/")[2]].append(path)

    def find_start_file(self, issue: Issue) -> str:
        """Return a file that `issue` mentions, or else one that defines a symbol it mentions; "" if there is none."""
        text = f"{issue.title}\n{issue.body or ''}".replace("\\", "/")
        marker = FindingMarker.from_issue(issue)
        mentions = [marker.path] if marker else []
        mentions += reversed(_TRACEBACK_FRAME.findall(text))  # the last frame raised the exception
        mentions += re.findall(r"[\w./-]+", text)
        paths = [path for mention in dict.fromkeys(mentions) if (path := self._resolve_path(mention.rstrip(".")))]
        if not paths:
            return self._find_defining_file(text)
        return paths[0] if marker else next(filter(_is_production_code, paths), paths[0])

    def _resolve_path(self, mention: str) -> str:
        """Return the path that is a suffix of `mention`, or ends with it. A dotted name is also tried as a module."""
        if "/" in mention:
            names = [mention]
        elif "." in mention:
            parts = mention.split(".")[:10]
            names = [mention, *("/".join(parts[:end]) + ".py" for end in range(len(parts), 1, -1))]
        else:
            return ""
        for name in names:
            candidates = self._paths_by_name.get(name.rpartition("/")[2], ())
            if suffix_matches := [path for path in candidates if f"/{name}".endswith(f"/{path}")]:
                return max(suffix_matches, key=len)
            relative_name = name.rpartition("-packages/")[2]  # an installed module has no `src` directory
            longer_paths = [path for path in candidates if path.endswith(f"/{relative_name}")]
            if len(longer_paths) == 1:
                return longer_paths[0]
        return ""

    def _find_defining_file(self, text: str) -> str:
        """Return the file of the first symbol in `text` that exactly one file defines."""
        if not self._commit:
            return ""
        symbols = dict.fromkeys("".join(groups) for groups in _SYMBOL_REFERENCE.findall(text))
        for symbol in list(symbols)[:MAX_SYMBOLS]:
            pattern = f"(def|class|function|func|fn) {symbol}[ (:<]"
            matches = self._git.read_fields("grep", "-lzIE", pattern, self._commit, allowed_exit_codes=(0, 1))
            if len(matches) == 1:
                return matches[0].removeprefix(f"{self._commit}:")
        return ""


def _is_production_code(path: str) -> bool:
    language = file_types.detect_language(path, b"")
    return language in file_types.CODE_LANGUAGES and file_types.detect_role(path, language) == "main"
