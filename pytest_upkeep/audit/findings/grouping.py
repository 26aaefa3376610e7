"""Replacing many findings with one: those that share a cause, and those that reveal a convention of the project."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from msgspec import structs

from ...records import Finding
from ...text_formatting import format_count

MAX_LISTED_SITES = 5
MIN_CONVENTION_FINDINGS = 10


def group_by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Return the groups of `findings` that are each reported as one: those with the same rule and `cause`.

    Accepted sites form a group of their own, so that they hide no new site. A dismissal covers every site, because it
    rejects the cause. A site that a comment suppresses is not grouped.
    """
    groups = []
    sites_by_cause = defaultdict(list)
    for finding in findings:
        if finding.cause and not finding.is_suppressed_inline:
            sites_by_cause[finding.rule, finding.cause].append(finding)
        else:
            groups.append([finding])
    for sites in sites_by_cause.values():
        if any(site.state == "dismissed" for site in sites):
            groups.append(sites)
        else:
            groups.append([site for site in sites if site.state == "accepted"])
            groups.append([site for site in sites if site.state != "accepted"])
    return [group for group in groups if group]


def merge_group(sites: list[Finding], get_priority: Callable[[Finding], int]) -> Finding:
    """Return one of `sites`, with the others in its message.

    It is a dismissed one if there is one; otherwise it is no note if possible, and has the highest `get_priority`.
    """
    if len(sites) == 1:
        return sites[0]

    def get_rank(site: Finding) -> tuple[bool, bool, int, str, int]:
        return site.state != "dismissed", site.is_note, -get_priority(site), site.path, site.line

    first, *others = sorted(sites, key=get_rank)
    return structs.replace(first, message=f"{first.message}{_format_sites(others)}")


def collapse_conventions(findings: Iterable[Finding], site_counts: Mapping[str, int]) -> list[Finding]:
    """Replace the findings of a rule with one note, if it fired on most of its sites in `site_counts`."""
    collapsed = []
    groups = defaultdict(list)
    for finding in findings:
        if finding.rule in site_counts and not finding.is_suppressed_inline:
            groups[finding.rule].append(finding)
        else:
            collapsed.append(finding)
    for rule_id, group in groups.items():
        site_count = site_counts[rule_id]
        if len(group) < MIN_CONVENTION_FINDINGS or 2 * len(group) <= site_count:
            collapsed += group
            continue
        first = min(group, key=lambda finding: (finding.path, finding.line))
        explanation = f"The rule fires on {len(group):,} of {site_count:,} sites, so this is probably a convention"
        message = f"{first.message}. {explanation}"
        collapsed.append(structs.replace(first, severity="low", category="note", message=message, cause=""))
    return collapsed


def _format_sites(findings: list[Finding]) -> str:
    sites = [f"{finding.path}:{finding.line}" for finding in findings[:MAX_LISTED_SITES]]
    if len(findings) > MAX_LISTED_SITES:
        sites.append(f"and {format_count(len(findings) - MAX_LISTED_SITES, 'more site')}")
    return f" (also at {', '.join(sites)})"
