"""Converting a rule's hits to findings: their fingerprints, and the comments that suppress them."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ...host.paths import compute_digest
from ...host.secret_detection import mask_passwords
from ...records import INLINE_SUPPRESSION_REASON, Category, Finding, Severity
from ...sources.base import Symbol
from ...sources.file_types import is_auxiliary
from ...sources.hit import Hit
from ..rules import Rule
from ..selection import normalize_id

MAX_QUOTE_LENGTH = 200
MAX_MESSAGE_LENGTH = 1000
MAX_INSPECTED_LENGTH = 2000  # the characters of a line that are hashed, or searched for comments

_UPKEEP_IGNORE = re.compile(r"upkeep:\s*ignore(-file)?\s*\[([^\]\n]*)\]", re.IGNORECASE)
_NOQA = r"noqa\b(?::([\w, ]*))?"
_FILE_NOQA = re.compile(rf"^# ?(?:ruff|flake8): ?{_NOQA}", re.IGNORECASE)
_LINE_NOQA = re.compile(rf"# *{_NOQA}", re.IGNORECASE)
_NOSEC = re.compile(r"# *nosec\b([^#\n]*)")
_DISABLE = re.compile(r"# *(?:pylint: *disable(?:-next)?|shellcheck +disable) *=([\w, -]*)")
_COMMENT_LINE = re.compile(r"\s*(#|//|<!--|\.\. |/\*|--|;)")
_TRAILING_COMMENT = re.compile(r"(#|//|<!--) *upkeep:.*|(?<=\S)  # .*")  # excluded from a finding's fingerprint


class FindingBuilder:
    """Builds the findings of one file from its lines and its outline."""

    def __init__(self, path: str, lines: Sequence[str], outline: Sequence[Symbol]) -> None:
        self.path = path
        self._lines = lines
        self._outline = outline
        self._occurrences: Counter[tuple[str, ...]] = Counter()

    @cached_property
    def _symbols_by_line(self) -> list[str]:
        symbols = [""] * (len(self._lines) + 2)
        for name, first_line, last_line in self._outline:
            symbols[first_line : last_line + 1] = [name] * (last_line + 1 - first_line)
        return symbols

    @cached_property
    def _file_level_ignores(self) -> str:
        matches = (_UPKEEP_IGNORE.search(line) for line in self._lines if "ignore-file" in line)
        return ",".join(match[2] for match in matches if match and match[1])

    @cached_property
    def _file_level_noqa(self) -> list[re.Match[str]]:
        matches = (_FILE_NOQA.match(line) for line in self._lines if line.startswith("#"))
        return [match for match in matches if match]

    @cached_property
    def masked_lines(self) -> list[str]:
        """The lines with password literals masked too. Fingerprints use the original lines, so they stay stable."""
        return mask_passwords("\n".join(self._lines), self.path).split("\n")

    def get_line(self, line: int) -> str:
        """Return the text of the line with the number `line`, or an empty string if it is out of range."""
        return self._lines[line - 1] if 0 < line <= len(self._lines) else ""

    def get_quote(self, line: int) -> str:
        return self.masked_lines[line - 1].strip()[:MAX_QUOTE_LENGTH] if self.get_line(line) else ""

    def assign_identity(self, rule_id: str, line: int, key: str = "") -> tuple[str, str]:
        """Return the enclosing symbol and the fingerprint for the next finding of `rule_id` on `line`."""
        symbol = self._symbols_by_line[line] if 0 < line < len(self._symbols_by_line) else ""
        code = _TRAILING_COMMENT.sub("", self.get_line(line)[:MAX_INSPECTED_LENGTH])
        normalized_code = "".join(code.split()).replace("'", '"')
        identity = (rule_id, symbol, normalized_code, key)
        self._occurrences[identity] += 1
        return symbol, compute_digest(*identity, str(self._occurrences[identity]))[:16]

    def is_suppressed(self, rule_id: str, line: int, aliases: Sequence[str] = (), last_line: int = 0) -> bool:
        """Return whether a comment suppresses `rule_id`, or one of the other linters' codes in `aliases`.

        The comment may be on `line`, on an expression's `last_line`, alone on the preceding line, or at file level.
        """
        inline_text = "\n".join(self.get_line(number)[-MAX_INSPECTED_LENGTH:] for number in (line, last_line))
        preceding_line = self.get_line(line - 1)
        preceding_comment = preceding_line[:MAX_INSPECTED_LENGTH] if _COMMENT_LINE.match(preceding_line) else ""
        nearby_text = f"{inline_text}\n{preceding_comment}"
        id_list = ",".join([self._file_level_ignores, *(match[2] for match in _UPKEEP_IGNORE.finditer(nearby_text))])
        ignored_ids = {normalize_id(name) for name in re.findall(r"[\w/-]+", id_list)}
        if rule_id in ignored_ids or rule_id.partition("/")[0] in ignored_ids:
            return True
        # Each linter's comments, the pattern of its codes, and whether a comment without a code applies to all codes.
        linter_comments = (
            ([*_LINE_NOQA.finditer(inline_text), *self._file_level_noqa], r"\b(?!SC\d)[A-Z]+\d+\b", True),
            (_NOSEC.finditer(inline_text), r"\bB\d{3}\b", True),
            (_DISABLE.finditer(nearby_text), r"[\w-]+", False),
        )
        for comments, code_pattern, allows_blanket in linter_comments:
            for comment in comments:
                codes = re.findall(code_pattern, comment[1] or "")
                if any(alias in codes for alias in aliases):
                    return True
                if not codes and allows_blanket and any(re.fullmatch(code_pattern, alias) for alias in aliases):
                    return True
        return False

    def build_findings(self, hits: Iterable[tuple[Rule, Hit]], severities: Mapping[str, Severity]) -> list[Finding]:
        """Return a finding for each distinct hit. `severities` overrides the severity by rule id."""
        distinct_hits = {(rule.id, hit.line, hit.message, hit.key): (rule, hit) for rule, hit in hits}
        return [self._build_finding(rule, hit, severities) for _, (rule, hit) in sorted(distinct_hits.items())]

    def _build_finding(self, rule: Rule, hit: Hit, severities: Mapping[str, Severity]) -> Finding:
        symbol, fingerprint = self.assign_identity(rule.id, hit.line, hit.key)
        last_line = hit.at.end_lineno if isinstance(hit.at, ast.expr) else 0  # formatters move a comment there
        is_suppressed = self.is_suppressed(rule.id, hit.line, rule.aliases, last_line or 0)
        category, severity = self._classify_hit(rule, hit, severities.get(rule.id))
        return Finding(
            rule=rule.id,
            path=self.path,
            line=max(hit.line, 1),
            severity=severity,
            message=mask_passwords(hit.message)[:MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode(),
            fingerprint=fingerprint,
            remedy=rule.remedy,
            why=rule.why,
            symbol=symbol,
            quote=self.get_quote(hit.line),
            state="dismissed" if is_suppressed else "new",
            reason=INLINE_SUPPRESSION_REASON if is_suppressed else "",
            edits=hit.edits,
            category=category,
            cause=compute_digest(hit.cause)[:16] if hit.cause else "",
        )

    def _classify_hit(self, rule: Rule, hit: Hit, configured_severity: Severity | None) -> tuple[Category, Severity]:
        """Return the class and severity of `hit`. The user's `configured_severity` overrides the class."""
        category = "defect" if configured_severity else hit.category or rule.category
        severity = configured_severity or hit.severity or rule.severity
        is_exempt = rule.hardening and is_auxiliary(self.path) and not configured_severity
        if category == "note" or severity == "low" or is_exempt:
            return "note", "low"
        return category, severity
