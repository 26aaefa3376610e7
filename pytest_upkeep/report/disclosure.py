"""Removes security findings from CI output that may be public. The ledger and notifications still include them."""

import os
import re
from pathlib import Path

import msgspec
from msgspec import structs

from ..airlock.call_service import RejectedFinding
from ..records import REPOSITORY, Finding, Run, Verdict
from ..text_formatting import format_count

SECURITY_PASS_ID = "p04"
SECURITY_REVIEW_PASS_IDS = (SECURITY_PASS_ID, "p07")  # the security specialist's passes
WITHHELD_REASON = (
    "A security finding is kept out of this public log. To see it, run the same command outside CI. "
    "If the log is private, pass --security or set UPKEEP_SECURITY=1."
)

_SECURITY_TERMS = re.compile(
    r"(?i)secur|vulnerab|exploit|attack|malicious|injection|traversal|xss|[cs]srf|remote code|arbitrary (code|command)"
    r"|credential|secret|password|privilege|authenticat|authori[sz]|hostile|untrusted|saniti[sz]"
)
# After `CI` and `GITHUB_ACTIONS`: Azure Pipelines, Jenkins, TeamCity, CodeBuild and Bamboo, which may not set `CI`.
_CI_VARIABLES = (
    "CI",
    "GITHUB_ACTIONS",
    "TF_BUILD",
    "JENKINS_URL",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
    "bamboo_buildKey",
)
# GitLab, Bitbucket, Drone and Woodpecker.
_PRIVATE_VALUES = {
    "CI_PROJECT_VISIBILITY": ("private", "internal"),
    "BITBUCKET_REPO_IS_PRIVATE": ("true",),
    "DRONE_REPO_PRIVATE": ("true",),
    "CI_REPO_PRIVATE": ("true",),
}


class _Repository(msgspec.Struct):
    private: bool


class _GitHubEvent(msgspec.Struct):
    repository: _Repository


def is_sensitive(finding: Finding | RejectedFinding) -> bool:
    """Return whether `finding` may describe a vulnerability.

    A model's text is searched for security terms, because it can report one in any pass. A rejected finding counts
    too, because it may still be correct.
    """
    if isinstance(finding, RejectedFinding):
        text = f"{finding.message} {finding.reason}"
    elif finding.verification_level == "checked":  # the message of a recurrence starts with the rule that recurred
        return finding.pass_id == SECURITY_PASS_ID or finding.message.startswith(f"{SECURITY_PASS_ID}/")
    else:
        text = f"{finding.message} {finding.why} {finding.remedy}"
    return finding.pass_id in SECURITY_REVIEW_PASS_IDS or bool(_SECURITY_TERMS.search(text))


def is_ci() -> bool:
    """Return whether an environment variable of a known CI system is set to a true value."""
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CI_VARIABLES)


def is_private_repository() -> bool:
    """Return whether the CI system states that the repository is private. No network call is made."""
    if any(os.environ.get(name) in values for name, values in _PRIVATE_VALUES.items()):
        return True
    try:
        event = Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()
        return msgspec.json.decode(event, type=_GitHubEvent).repository.private
    except KeyError, OSError, msgspec.DecodeError:
        return False


def must_withhold(*, security: bool) -> bool:
    """Return whether the output may be public and `security` is off. Unknown visibility counts as public."""
    return not security and is_ci() and not is_private_repository()


def redact_verdict(verdict: Verdict, *, security: bool) -> Verdict:
    """Return `verdict` without the findings that must be withheld. Its outcome is unchanged."""
    sensitive = [finding for finding in verdict.findings if is_sensitive(finding)]
    if not sensitive or not must_withhold(security=security):
        return verdict
    remaining = tuple(finding for finding in verdict.findings if not is_sensitive(finding))
    is_failing = verdict.outcome == "failed" and any(finding.fails for finding in sensitive)
    return structs.replace(verdict, findings=remaining, reason=WITHHELD_REASON if is_failing else verdict.reason)


def redact_run(run: Run, *, security: bool) -> Run:
    """Return `run` without the withheld findings, their paths and their repairs. A failed run still fails."""
    if not must_withhold(security=security):
        return run
    sensitive = [finding for verdict in run.verdicts for finding in verdict.findings if is_sensitive(finding)]
    if not sensitive:
        return run
    verdicts = []
    failed_labels = set()
    for verdict in run.verdicts:
        redacted = redact_verdict(verdict, security=security)
        if redacted.reason != WITHHELD_REASON:
            verdicts.append(redacted)
        elif any(finding.fails for finding in redacted.findings):
            verdicts.append(structs.replace(redacted, reason=verdict.reason))
        else:
            failed_labels.add(verdict.label)
    verdicts += [Verdict(REPOSITORY, label, "failed", reason=WITHHELD_REASON) for label in sorted(failed_labels)]
    identifiers = {finding.rule for finding in sensitive} | {finding.id for finding in sensitive}
    notices = [notice for notice in run.notices if identifiers.isdisjoint(re.findall(r"[\w/-]+", notice))]
    notices.append(f"Withheld from this log and its reports: {format_count(len(sensitive), 'security finding')}.")
    has_repair = any(finding.state == "fixed" for finding in sensitive)
    return structs.replace(run, verdicts=verdicts, notices=notices, diff="" if has_repair else run.diff)
