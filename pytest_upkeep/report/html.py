"""The HTML report: one self-contained page with the heat map, the filterable findings, and the trend."""

from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from ..records import Finding
from ..text_formatting import format_count
from .heatmap import HeatMap
from .overview import STATUS_ORDER, Overview, describe_items
from .text import (
    escape_control_characters,
    format_evidence,
    format_location,
    format_outcomes,
    format_spend,
    get_finding_status,
)

MAX_TREND_BARS = 40


def render_html(overview: Overview) -> str:
    heat_map = HeatMap(overview)
    return compile_template(read_asset("page.html.j2")).render(
        overview=overview,
        run=overview.run,
        heat_map=heat_map,
        findings_data=_build_findings_data(overview, heat_map),
        statuses=[status for status in STATUS_ORDER if overview.status_counts[status]],
        trend=[audit for audit in overview.run.trend if audit.status == "finished"][-MAX_TREND_BARS:],
        style=read_asset("page.css"),
        script=read_asset("page.js"),
    )


def _build_findings_data(overview: Overview, heat_map: HeatMap) -> dict[str, Any]:
    """Encode the findings for page.js as rows of indexes into a string table, because most of their text repeats."""
    string_indexes: dict[str, int] = {}
    rows = []
    fields: dict[str, str] = {}
    for finding in overview.findings:
        fields = _serialize_finding(finding, overview, heat_map)
        rows.append([string_indexes.setdefault(value, len(string_indexes)) for value in fields.values()])
    return {"fields": list(fields), "strings": list(map(escape_control_characters, string_indexes)), "rows": rows}


def _serialize_finding(finding: Finding, overview: Overview, heat_map: HeatMap) -> dict[str, str]:
    return {
        "status": get_finding_status(finding),
        "pass": overview.get_pass_label(finding),
        "directory": heat_map.row_by_path.get(finding.path, ""),
        "location": format_location(finding),
        "evidence": format_evidence(finding),
        "id": finding.id,
        "rule": finding.rule,
        "state": finding.state,
        "message": finding.message,
        "quote": finding.quote,
        "why": finding.why,
        "remedy": finding.remedy,
        "reason": finding.reason,
    }


def read_asset(name: str, package: str = __package__) -> str:
    return (files(package) / name).read_text(encoding="utf-8")


@cache
def compile_template(source: str) -> Template:
    """Compile the Jinja template `source`. It escapes HTML and control characters in every value."""
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape_control_characters(value) if type(value) is str else value,
    )
    environment.filters |= {
        "describe_items": describe_items,
        "format_count": format_count,
        "number": "{:,}".format,
        "format_outcomes": format_outcomes,
        "cost": format_spend,
        "moment": lambda timestamp: datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "sha256": lambda text: b64encode(sha256(text.encode()).digest()).decode(),
    }
    return environment.from_string(source)
