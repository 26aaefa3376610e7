"""Loading and running the rule cases in `tests/rules/`.

`pNN/rule_name.EXT` is one source file for the rule `pNN/rule-name`, and `pNN/rule_name/` is a whole repository. A
second case for a rule has a suffix: `rule_name--django/`. A line on which the rule must fire ends with `#! rule-name`,
or `<!-- #! rule-name -->`; the marker is removed before the audit. `#! rule-name:hardening` expects a class other than
the rule's own. A case in which local names are the subject has a line `#! depends-on-names`. The suffix `.case` is
removed from a file's name, for files such as `.gitignore.case` that would otherwise affect this repository.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pytest_upkeep.audit.pass_registry import PassRegistry, load_built_in_passes
from pytest_upkeep.audit.runner import Audit
from pytest_upkeep.audit.workspace import open_workspace

CASES_DIRECTORY = Path(__file__).parent / "rules"
PASSES = {audit_pass.id: audit_pass for audit_pass in load_built_in_passes()}
RULES = {rule.id: rule for audit_pass in PASSES.values() for rule in audit_pass.rules}
NAMES_DIRECTIVE = "depends-on-names"
MARKER = re.compile(r"[ \t]*(?:<!-- )?#! ([a-z][\w:, -]*?)(?: -->)?$")


@dataclass(frozen=True)
class RuleCase:
    name: str
    rule_id: str
    files: dict[str, str]  # without markers
    expected: Counter  # of (path, line, class)
    depends_on_names: bool


@cache
def load_cases():
    return [load_case(path) for path in sorted(CASES_DIRECTORY.glob("*/*"))]


def load_case(path):
    rule_name = path.name.partition(".")[0].partition("--")[0].replace("_", "-")
    rule = RULES[f"{path.parent.name}/{rule_name}"]
    root = path if path.is_dir() else path.parent
    files, expected, markers = {}, Counter(), set()
    for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
        relative_path = file.relative_to(root).as_posix().removesuffix(".case")
        if not path.is_dir():
            relative_path = re.sub(r"--[\w-]*", "", relative_path)
        lines = file.read_text(encoding="utf-8").split("\n")
        for number, line in enumerate(lines, 1):
            match = MARKER.search(line)
            if not match:
                continue
            lines[number - 1] = line[: match.start()]
            for marker in match[1].split(", "):
                name, _, category = marker.partition(":")
                markers.add(name)
                if name == rule_name:
                    expected[relative_path, number, category or rule.category] += 1
        files[relative_path] = "\n".join(lines)
    assert markers <= {rule_name, NAMES_DIRECTIVE}, f"{path} has a marker for another rule"
    return RuleCase(f"{path.parent.name}/{path.name}", rule.id, files, expected, NAMES_DIRECTIVE in markers)


def write_files(repo, files):
    """Write `files` exactly as given. One that starts with a shebang is executable."""
    repo.write({path: text.encode() for path, text in files.items()})
    for path, text in files.items():
        if text.startswith("#!"):
            (repo.root / path).chmod(0o755)


def run_rule(repo, rule_id):
    """Return the findings of an audit of `repo` in which only `rule_id` is enabled."""
    rule = RULES[rule_id]
    with open_workspace(repo.root, {"strict": True, "dry-run": True}) as workspace:
        registry = PassRegistry([replace(PASSES[rule.pass_id], rules=[rule])], workspace.settings)
        verdicts = Audit(workspace, registry).select_items()
    assert not [verdict.reason for verdict in verdicts if verdict.outcome == "error"]
    return [finding for verdict in verdicts for finding in verdict.findings if finding.state != "dismissed"]
