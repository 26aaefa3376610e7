"""Where the pass applies, and what its reviewer is asked."""

from pytest_upkeep.analysis.project.manifests import is_manifest
from pytest_upkeep.api import Doc, Pass, Source


def _declares_contract(source: Source) -> bool:
    if isinstance(source, Doc):
        return source.has(" --", "`--") or source.name.upper().startswith(("README", "CONTRIBUTING", "AGENTS"))
    return is_manifest(source) or (
        source.is_code and source.has("add_argument", "click.", "typer", "getopts", "Usage:")
    )


PASS = Pass(
    "p25",
    "contract",
    scope="manifests, command lines, and pages that give rules or flags",
    applies=_declares_contract,
    reviewed=False,
    brief="Find what this file promises: options, defaults, settings, commands, outputs and rules for contributors. "
    "Check each against the code that should honour it. Report what is promised but absent, accepted but ignored, or "
    "done otherwise than stated, and breaches of the repository's own written rules.",
)
