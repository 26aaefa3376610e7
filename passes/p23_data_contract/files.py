"""Data files that their parsers would reject or misread."""

import re

from pytest_upkeep.analysis.project.config_syntax import check_syntax
from pytest_upkeep.api import Hit, Hits, Source

from .definition import PASS

VERSION_ENTRY = r"^[ \t-]*(?:[\w-]{0,30}version|python|go|ruby|php)s?:(.*(?:\n[ \t]*- *[\d.'\"]+$)*)"
# A comment, a quoted string, or a plain scalar of a flow or block sequence.
YAML_SCALAR = re.compile(r"#.*|\"[^\"\n]*\"|'[^'\n]*'|[^\s,\[\]#-][^,\[\]#\n]*")


@PASS.rule(
    Source,
    name="invalid-document",
    severity="high",
    cwe=1286,
    why="The program that reads the file will reject all of it.",
    remedy="Fix the syntax at this line.",
    bad={"settings.json": '{"debug": true,}\n'},
    good={"settings.json": '{"debug": true}\n'},
)
def check_invalid_document(source: Source) -> Hits:
    """A JSON, TOML or YAML file, or the INI file of a Python tool, does not parse. Templates, JSON Lines and JSON
    with comments are exempt."""
    for line, message in check_syntax(source).errors:
        yield Hit(line, f"Not valid {source.language.upper()}: {message}")


@PASS.rule(
    Source,
    name="duplicate-key",
    cwe=694,
    why="Most parsers silently keep the last value, and the others reject the file.",
    remedy="Merge the two entries, or remove the wrong one.",
    bad={"app.yml": "port: 80\nhost: a\nport: 8080\n"},
    good={"app.yml": "web:\n  port: 80\nadmin:\n  port: 8080\n"},
)
def check_duplicate_key(source: Source) -> Hits:
    """A mapping or section of a JSON, YAML or INI file has the same key twice. Merge keys and comment keys are
    exempt, and so is Cirrus CI's configuration, whose format allows duplicates."""
    for line, key in check_syntax(source).duplicate_keys if source.name != ".cirrus.yml" else ():
        if not (source.secrets and "XXXX" in key):  # different secrets are equal once they are masked
            yield Hit(line, f"`{key[:60]}` is given more than once")


@PASS.rule(
    Source,
    name="version-read-as-number",
    cwe=704,
    why="YAML reads an unquoted `3.10` as the number 3.1.",
    remedy="Quote the version.",
    bad={"ci.yml": "python-version: [3.9, 3.10]\n"},
    good={"ci.yml": "python-version: [3.9, '3.10']\n"},
)
def check_version_read_as_number(source: Source) -> Hits:
    """A YAML version key has an unquoted number whose two-digit fraction ends in zero."""
    for _, entry in source.matches(VERSION_ENTRY) if source.language == "yaml" else ():
        for scalar in YAML_SCALAR.finditer(source.text, *entry.span(1)):
            version = scalar[0].rstrip()
            if re.fullmatch(r"\d+\.[1-9]0", version):
                yield Hit(source.get_line_number(scalar.start()), f"`{version}` is read as {float(version)}")
