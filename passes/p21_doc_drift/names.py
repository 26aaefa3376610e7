"""Docstrings and comments that name the wrong function or attribute."""

import ast
import re
from collections import Counter

from pytest_upkeep.analysis.docs.docstrings import describes_only, parse_docstrings
from pytest_upkeep.analysis.docs.symbol_references import comment_references
from pytest_upkeep.analysis.project.modules import is_public
from pytest_upkeep.analysis.python.ast_helpers import find_duplicates, get_namespaces, get_unqualified_name
from pytest_upkeep.api import Hit, Hits, Index, Python
from pytest_upkeep.sources.python import FUNCTIONS, Function, get_string_value

from .definition import PASS


@PASS.rule(
    Index,
    name="stale-name",
    category="hardening",
    why="The comment refers its reader to a function or an attribute that was renamed or removed.",
    remedy="Use the current name, or remove the reference.",
    bad={"app.py": "# Filled by `_load_rows`.\nROWS = []\n\n\ndef _read_rows(): ...\n"},
    good={"app.py": "# Filled by `_read_rows`.\nROWS = []\n\n\ndef _read_rows(): ...\n"},
)
def check_stale_name(index: Index) -> Hits:
    """A comment or docstring quotes a private name, an attribute of `self` or a Sphinx reference that no code has."""
    mentions_by_path = index.facts(comment_references)
    file_counts: Counter[str] = Counter()
    for mentions in mentions_by_path.values():
        file_counts.update({mention.name.rpartition(".")[2] for mention in mentions})
    for path, mentions in mentions_by_path.items():
        for line, name in mentions:
            owner, _, attribute = name.rpartition(".")
            is_first_party = not owner or is_public(index, name)
            # A page can define the target of a public reference, such as an event handler.
            file_groups = "code tests" if attribute.startswith("_") else "code tests docs"
            if is_first_party and index.mentions(attribute, file_groups) <= file_counts[attribute]:
                yield Hit(line, f"`{name}` is named here, but no code defines or uses it", path, key=name, cause=name)


@PASS.rule(
    Python,
    name="copied-docstring",
    category="hardening",
    why="The docstring was copied from another function, and still describes that one.",
    remedy="Describe what this function does.",
    bad='def get_min():\n    """Return the min value."""\n\n\ndef get_max():\n    """Return the min value."""\n',
    good='def get_min():\n    """Return the outer value."""\n\n\ndef get_max():\n    """Return the outer value."""\n',
)
def check_copied_docstring(source: Python) -> Hits:
    """Two functions whose names differ in one word share a docstring whose summary has only the other one's word."""
    for namespace in get_namespaces(source):
        functions = (node for node in namespace.body if isinstance(node, FUNCTIONS))
        for later, earlier in find_duplicates(functions, _get_docstring):
            summary = re.split(r"\n\n|:param", _get_docstring(later).strip())[0]
            for copy, original in ((later, earlier), (earlier, later)):
                if not describes_only(summary, original.name, copy.name):
                    continue
                is_alias = original.name in map(get_unqualified_name, source.find_descendants(copy, ast.Call))
                if not is_alias:
                    yield Hit(copy.body[0], f"`{copy.name}` has the docstring of `{original.name}`")


def _get_docstring(function: Function) -> str:
    return ast.get_docstring(function, clean=False) or ""


@PASS.rule(
    Python,
    name="unknown-attribute",
    category="hardening",
    why="A reader who uses the documented attribute gets an AttributeError.",
    remedy="Rename the entry to match the class, or remove it.",
    bad='class Job:\n    """A job.\n\n    Attributes:\n        owner: Who.\n    """\n\n    user = None\n',
    good='class Job:\n    """A job.\n\n    Attributes:\n        user: Who.\n    """\n\n    user = None\n',
)
def check_unknown_attribute(source: Python) -> Hits:
    """The docstring of a class with no base class and no dynamic attributes lists an attribute that its body lacks."""
    for docstring in parse_docstrings(source):
        owner, entries = docstring.node, docstring.get_entries("attribute")
        if not entries or not isinstance(owner, ast.ClassDef) or owner.bases or owner.keywords or len(owner.body) == 1:
            continue
        names = {_get_member_name(node).strip("_") for node in source.get_descendants(owner)}
        if names.isdisjoint(("setattr", "getattr")) and not source.has("__dict__"):
            for entry in entries:
                if entry.name.isidentifier() and entry.name.strip("_") not in names:
                    yield Hit(entry.line, f"`{owner.name}` does not define `{entry.name}`", key=entry.name)


def _get_member_name(node: ast.AST) -> str:
    """Return the name that `node` defines, references or, as in `__slots__`, quotes."""
    return getattr(node, "name", "") or get_unqualified_name(node) or get_string_value(node) or ""
