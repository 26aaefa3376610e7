"""Functions that are copied between files."""

from pathlib import PurePosixPath

from pytest_upkeep.analysis.python.clones import list_function_bodies
from pytest_upkeep.api import Hit, Hits, Index, Pass, code_with_logic

PASS = Pass(
    "p29",
    "reuse",
    scope="code with functions or classes",
    applies=code_with_logic,
    reviewed=False,
    brief="Search the repository for code that already does what a helper here does, and for other files that repeat "
    "this one's logic or constants. Report it when the copies must change together, name the module that should own "
    "the one version, and note any way in which the copies already disagree.",
)

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_HELPER = """\
def list_shortest(text, limit):
    rows = text.split(',')
    rows.sort(key=len)
    if not rows:
        return []
    return rows[:limit]
"""


def _get_sharing_root(index: Index, path: str) -> str:
    """Return the directory within which `path` can share code: its distribution, or else its top-level directory."""
    directories = PurePosixPath(path).parents[:-1]
    for directory in directories:
        if any(f"{directory}/{name}" in index.paths for name in MANIFESTS):
            return str(directory)
    return str(directories[-1]) if directories else ""


@PASS.rule(
    Index,
    name="copied-function",
    category="hardening",
    cwe=1041,
    why="A fix to one copy misses the others.",
    aliases="duplicate-code R0801",
    remedy="Keep one copy where both files can import or source it.",
    bad={"names.py": _HELPER, "tags.py": _HELPER},
    good={"names.py": _HELPER, "tags.py": "from names import top\n"},
)
def check_copied_function(index: Index) -> Hits:
    """A function of five or more statements equals one in another file of the same distribution, apart from layout and
    the names of locals. Migrations are exempt. Methods and shell functions, which are harder to share, are a note.
    """
    originals: dict[tuple[str, str], tuple[str, str]] = {}
    for path, bodies in index.facts(list_function_bodies).items():
        if "migrations" in path.split("/"):
            continue
        root = _get_sharing_root(index, path)
        for body in bodies:
            original_path, name = originals.setdefault((body.fingerprint, root), (path, body.name))
            if original_path != path:
                is_note = body.is_method or index.get_language(path) == "shell"
                yield Hit(
                    body.line,
                    f"`{body.name}` is the same as `{name}` in {original_path}",
                    path,
                    category="note" if is_note else None,
                    cause=f"{original_path}:{name}",
                )
