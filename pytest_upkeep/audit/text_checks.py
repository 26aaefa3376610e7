"""The rules that run on every text file, and how they read a file that is too large to load."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TextIO

from msgspec import structs

from ..host.paths import compute_digest
from ..records import CONFLICT_MARKER_RULE, SECRET_RULE, Finding, Target
from ..sources.base import Source, UnparsedSource
from ..sources.hit import Hit
from .findings.builder import FindingBuilder
from .pass_registry import PassRegistry

CHUNK_CHARACTERS = 1_000_000
OVERLAP_CHARACTERS = 20_000  # longer than a private key

_MARKER_LINE = re.compile(r"\n((?:<{7} |>{7} |```|~~~).{0,200})")


def run_text_rule(rule_id: str, source: Source, registry: PassRegistry) -> list[Finding]:
    """Return the findings of one rule in `source`, or none if the rule is disabled."""
    rule = registry.rules.get(rule_id)
    hits = [(rule, Hit(*hit)) for hit in rule.check(source)] if rule else []
    return FindingBuilder(source.path, source.lines, []).build_findings(hits, registry.severities) if hits else []


def check_stream(target: Target, language: str, stream: TextIO, registry: PassRegistry) -> list[Finding]:
    """Run the text rules on `stream`, holding one chunk in memory at a time."""
    findings = []
    occurrences: Counter[str] = Counter()
    marker_lines: dict[int, str] = {}
    previous_keys: set[tuple[int, str]] = set()
    for line_offset, window, is_first in _read_windows(stream):
        source = UnparsedSource(target, window, language)
        keys = set()
        for finding in run_text_rule(SECRET_RULE, source, registry):
            line = line_offset + finding.line
            keys.add((line, finding.message))
            if (line, finding.message) in previous_keys:
                continue
            occurrences[finding.fingerprint] += 1
            fingerprint = compute_digest(finding.fingerprint, str(occurrences[finding.fingerprint]))[:16]
            # A window may start inside a secret, whose remainder is then neither recognised nor masked.
            quote = finding.quote if is_first or finding.line > 1 else ""
            findings.append(structs.replace(finding, line=line, fingerprint=fingerprint, quote=quote))
        previous_keys = keys
        prefix = "\n" if is_first else ""
        for match in _MARKER_LINE.finditer(prefix + source.text):
            marker_lines[line_offset + source.get_line_number(match.start(1) - len(prefix))] = match[1]
    # A conflict may span any number of windows, so its rule is given only the lines that it inspects.
    line_numbers = list(marker_lines)
    excerpt = UnparsedSource(target, "\n".join(marker_lines.values()), language)
    for finding in run_text_rule(CONFLICT_MARKER_RULE, excerpt, registry):
        findings.append(structs.replace(finding, line=line_numbers[finding.line - 1]))
    return findings


def _read_windows(stream: TextIO) -> Iterator[tuple[int, str, bool]]:
    """Yield overlapping windows as (number of preceding lines, text, whether it is the first)."""
    line_offset = 0
    overlap = ""
    while chunk := stream.read(CHUNK_CHARACTERS):
        window = overlap + chunk + stream.readline(CHUNK_CHARACTERS)
        yield line_offset, window, not overlap
        overlap = window[-OVERLAP_CHARACTERS:]
        line_offset += window.count("\n") - overlap.count("\n")
