"""Scanning one file in isolation: the passes that apply to it, its findings and its facts."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Raw, msgpack, structs

from ..analysis.index import Index
from ..errors import NotCheckedError
from ..host.ledger.scan_cache import ScanResult
from ..host.paths import compute_digest, resolve_path
from ..records import SECRET_RULE, TEXT_RULES, Finding, Scan, Target
from ..sources import file_types, load
from ..sources.base import TOO_DEEPLY_NESTED, Source, UnparsedSource
from ..sources.hit import Hit
from ..sources.python import Python
from .external_linters import run_linters
from .findings.builder import FindingBuilder
from .findings.renames import compute_minhash
from .imports import list_imports
from .pass_registry import PassRegistry
from .rules import Pass, Rule
from .targets import PRESUMED_EXCLUSIONS
from .text_checks import check_stream, run_text_rule

SECURITY_PASS_ID = "p04"  # the pass that applies to every text file
SYNTAX_ERROR_RULE = "p03/syntax-error"
TEXT_ONLY_ROLES = ("excluded", "fixture")

_NO_FACTS = msgpack.encode({})


def compute_scan_key(target: Target, registry: PassRegistry) -> str:
    """Return a cache key that covers every input of the scan of `target`."""
    key = f"{registry.fingerprint[:16]}{target.digest}{target.executable:d}{target.excluded}{target.imported_as}"
    return f"{key}:{target.python_minor}"


def _get_role(target: Target, source: Source) -> str:
    is_promoted = target.imported_as and target.excluded in PRESUMED_EXCLUSIONS
    return "excluded" if target.excluded and not is_promoted else source.role


def scan_batch(root: Path, targets: Sequence[Target], registry: PassRegistry, max_bytes: int) -> list[ScanResult]:
    """Scan `targets`, with one run of each external linter for all of them."""
    results: list[ScanResult] = []
    sources: list[tuple[Target, Source]] = []
    wide_encoding_paths = set()
    for target in targets:
        try:
            if target.size > max_bytes:
                results.append(_scan_oversized(root, target, registry, max_bytes))
                continue
            data = resolve_path(root, target.path).read_bytes()
            if compute_digest(data) != target.digest:
                raise OSError(0, "it changed while it was being checked; run again")
            if load.get_encoding(data) != load.UTF8:
                wide_encoding_paths.add(target.path)
            source = load.parse_source(target, data)
            source.require_within_limits()
            sources.append((target, source))
        except NotCheckedError as error:
            results.append(_scan_unparsed(target, data, registry, error))
        except OSError as error:
            results.append(build_error_scan(target, registry, error=f"Cannot read the file: {error.strerror}."))
    linter_codes = {code for rule in registry.rules.values() for code in rule.uses}
    linter_errors = run_linters(
        [source for target, source in sources if _get_role(target, source) not in TEXT_ONLY_ROLES], linter_codes
    )
    while sources:  # popped, so that each syntax tree is freed before the next is built
        results.append(_SourceScanner(*sources.pop(), registry, linter_errors).scan_source())
    for index, result in enumerate(results):
        if result.path in wide_encoding_paths:
            scan = structs.replace(result.scan, restriction="it is encoded in UTF-16 or UTF-32")
            results[index] = result._replace(scan=scan)
    return results


def _scan_oversized(root: Path, target: Target, registry: PassRegistry, max_bytes: int) -> ScanResult:
    with resolve_path(root, target.path).open("rb") as stream:
        head = stream.peek()
        language = load.get_language(target.path, head)
        findings = check_stream(target, language, load.open_text(stream, head), registry)
    reason = f"it is larger than max-file-bytes ({max_bytes:,})"
    return _build_partial_scan(target, UnparsedSource(target, "", language), registry, reason, findings)


def _scan_unparsed(target: Target, data: bytes, registry: PassRegistry, error: NotCheckedError) -> ScanResult:
    """Run the text rules on a file that no parser accepts, and report a Python file that cannot be decoded."""
    text = load.open_text(io.BytesIO(data), data).read()
    source = UnparsedSource(target, text, load.get_language(target.path, data))
    findings = [finding for rule_id in sorted(TEXT_RULES) for finding in run_text_rule(rule_id, source, registry)]
    rule = registry.rules.get(SYNTAX_ERROR_RULE)
    if rule and isinstance(error, load.UndecodablePythonError) and _get_role(target, source) in rule.roles:
        hit = Hit(source.get_line_number(max(source.text.find("\ufffd"), 0)), str(error))
        findings += FindingBuilder(target.path, source.lines, []).build_findings([(rule, hit)], registry.severities)
    return _build_partial_scan(target, source, registry, str(error), findings)


def build_error_scan(target: Target, registry: PassRegistry, *, error: str) -> ScanResult:
    """Return the scan of a file that could not be read: `error` for each pass that its name suggests."""
    source = UnparsedSource(target, "", file_types.detect_language(target.path, b""))
    result = _build_partial_scan(target, source, registry, "", [])
    errors = dict.fromkeys(result.scan.passes, error)
    return result._replace(scan=structs.replace(result.scan, errors=errors, review_only=()))


def _build_partial_scan(
    target: Target, source: Source, registry: PassRegistry, unchecked_reason: str, findings: list[Finding]
) -> ScanResult:
    """Return a scan with `findings` and the passes that the file's name suggests."""
    role = _get_role(target, source)
    is_text_only = role in TEXT_ONLY_ROLES
    empty_source = Source(target, "", source.language)
    pass_ids = tuple(
        pass_id
        for pass_id, audit_pass in registry.passes.items()
        if pass_id == SECURITY_PASS_ID or (role in audit_pass.roles and audit_pass.applies(empty_source))
    )
    scan = Scan(
        key=compute_scan_key(target, registry),
        language=source.language,
        role=role,
        passes=pass_ids,
        findings=tuple(findings),
        unchecked_reason="" if is_text_only else unchecked_reason,
        default_role=source.default_role,
        imported_as=target.imported_as,
        review_only=pass_ids if is_text_only and SECRET_RULE not in registry.rules else (),
        restriction=unchecked_reason,
    )
    return ScanResult(target.path, scan, _NO_FACTS)


class _SourceScanner:
    """Runs the per-file rules and the fact extractors on one parsed file."""

    def __init__(
        self, target: Target, source: Source, registry: PassRegistry, linter_errors: Mapping[tuple[str, str], str]
    ) -> None:
        self._target = target
        self._source = source
        self._registry = registry
        self._linter_errors = linter_errors  # by path and linter code
        self._role = _get_role(target, source)
        self._is_text_only = self._role in TEXT_ONLY_ROLES
        self._unchecked_reason = "" if self._is_text_only else source.parse_error
        self._pass_ids: set[str] = set()
        self._hits: list[tuple[Rule, Hit]] = []
        self._errors: dict[str, str] = {}  # by pass id
        self._site_counts: dict[str, int] = {}  # by rule id

    def scan_source(self) -> ScanResult:
        target, source, registry = self._target, self._source, self._registry
        for audit_pass in registry.passes.values():
            self._run_pass(audit_pass)
        facts = self._extract_facts()
        pass_ids = sorted({*self._pass_ids, *self._errors})
        imports = list_imports(source) if isinstance(source, Python) and not self._is_text_only else []
        scan = Scan(
            key=compute_scan_key(target, registry),
            language=source.language,
            role=self._role,
            passes=tuple(pass_ids),
            findings=tuple(self._build_findings()),
            unchecked_reason=self._unchecked_reason,
            errors=self._errors,
            minhash=compute_minhash(source),
            default_role=source.default_role,
            imported_as=target.imported_as,
            imports=" ".join(imports),
            review_only=tuple(pass_id for pass_id in pass_ids if not self._has_applicable_rule(pass_id)),
            restriction={"excluded": target.excluded, "fixture": "it is test data"}.get(self._role, ""),
            site_counts=self._site_counts,
        )
        return ScanResult(target.path, scan, msgpack.encode(facts))

    def _run_pass(self, audit_pass: Pass) -> None:
        previous_hit_count = len(self._hits)
        for rule in audit_pass.rules:
            if self._role not in rule.roles and rule.id not in TEXT_RULES:
                continue
            if self._linter_errors:  # also for a cross-file rule, which reads its linter through a fact
                self._record_linter_errors(rule)
            if isinstance(self._source, rule.on):
                self._run_rule(rule)
        if self._is_applicable(audit_pass) or len(self._hits) > previous_hit_count:
            self._pass_ids.add(audit_pass.id)

    def _record_linter_errors(self, rule: Rule) -> None:
        if self._unchecked_reason == TOO_DEEPLY_NESTED:
            return
        for code in rule.uses:
            if (self._source.path, code) in self._linter_errors:
                self._errors[rule.pass_id] = self._linter_errors[self._source.path, code]

    def _run_rule(self, rule: Rule) -> None:
        try:
            self._hits += [(rule, Hit(*hit)) for hit in rule.check(self._source)]
            if rule.count_sites and (site_count := rule.count_sites(self._source)):
                self._site_counts[rule.id] = site_count
        except NotCheckedError as error:
            self._unchecked_reason = self._unchecked_reason or str(error)
        except RecursionError:
            self._unchecked_reason = self._unchecked_reason or TOO_DEEPLY_NESTED
        except Exception as error:  # an exception in a rule affects only its own item
            self._errors[rule.pass_id] = f"Rule {rule.id} raised {error!r}."

    def _is_applicable(self, audit_pass: Pass) -> bool:
        if audit_pass.id == SECURITY_PASS_ID and self._is_text_only:
            return True
        try:
            return audit_pass.paths is None and self._role in audit_pass.roles and audit_pass.applies(self._source)
        except NotCheckedError:
            return True
        except Exception as error:
            self._errors[audit_pass.id] = f"The `applies` of {audit_pass.id} raised {error!r}."
            return True

    def _extract_facts(self) -> dict[str, Raw]:
        facts = {}
        for fact in self._registry.facts.values():
            if self._role not in fact.roles or not isinstance(self._source, fact.on):
                continue
            try:
                if value := fact.extract(self._source):
                    facts[fact.name] = Raw(msgpack.encode(value))
            except NotCheckedError, RecursionError, UnicodeEncodeError:
                continue  # there is no syntax tree, or a string literal has a lone surrogate
            except Exception as error:
                if self._role != "excluded":  # any cross-file rule may read the fact, and -k may select only its pass
                    pass_ids = [rule.pass_id for rule in self._registry.rules.values() if rule.on is Index]
                    self._errors |= dict.fromkeys(pass_ids, f"Fact {fact.name} raised {error!r}.")
        return facts

    def _build_findings(self) -> list[Finding]:
        source, hits = self._source, self._hits
        if not hits:
            return []
        if self._target.imported_as:  # the rule lowers the severity of a broken file among tests, as possible input
            hits = [(rule, hit._replace(severity=None) if rule.id == SYNTAX_ERROR_RULE else hit) for rule, hit in hits]
        return FindingBuilder(source.path, source.lines, source.outline).build_findings(hits, self._registry.severities)

    def _has_applicable_rule(self, pass_id: str) -> bool:
        """Return whether the absence of findings from the pass is evidence about this file."""
        return any(_is_evidence(rule, self._source, self._role) for rule in self._registry.passes[pass_id].rules)


def _is_evidence(rule: Rule, source: Source, role: str) -> bool:
    """Return whether the absence of findings from `rule` is evidence about `source`."""
    if rule.id in TEXT_RULES:
        return rule.id == SECRET_RULE  # the absence of conflict markers is no evidence about the code
    if role not in rule.roles or (rule.on is not Index and not isinstance(source, rule.on)):
        return False
    if not rule.check.__module__.startswith("pytest_upkeep."):
        return True
    if rule.on is Index and source.language == "shell":  # its example shows whether it reads shell scripts
        example_paths = () if isinstance(rule.bad, str) else rule.bad
        return any(file_types.detect_language(path, b"") == "shell" for path in example_paths)
    return source.language != "other-code"  # no built-in rule parses it
