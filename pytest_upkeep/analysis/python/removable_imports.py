"""Which unused imports can be deleted with no change in behaviour."""

import ast
import importlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from types import ModuleType

from ...sources.python import Python
from ..index import Index, identifiers
from ..source_cache import cache_per_source

# Available on every platform, with no import side effect and no submodule that other code could rely on being loaded.
_INERT_MODULE_NAMES = (
    "abc argparse base64 bisect collections collections.abc contextlib copy csv dataclasses datetime decimal enum "
    "errno fnmatch fractions functools getpass glob hashlib heapq hmac inspect io itertools json logging math "
    "operator os os.path pathlib pickle platform pprint queue random re shlex shutil signal socket stat statistics "
    "string struct subprocess sys tempfile textwrap threading time traceback types typing unittest uuid "
    "warnings weakref"
)
_INERT_MODULES = frozenset(_INERT_MODULE_NAMES.split())
_REFLECTION = ("exec(", "vars(", "sys.modules", "__dict__", "__globals__", "f_globals")
_MODULE_LOOKUPS = frozenset({b"__module__", b"getmodule", b"__globals__"})  # reach a module without naming it


def is_locally_removable(source: Python, alias: ast.alias) -> bool:
    """Return whether the statement of `alias` has no effect except to bind one name that `source` never mentions."""
    statement = source.parent(alias)
    if not isinstance(statement, ast.Import | ast.ImportFrom) or len(statement.names) > 1:
        return False
    if source.has(*_REFLECTION) or _count_words(source)[alias.asname or alias.name] > 1:
        return False
    if isinstance(statement, ast.Import):
        return alias.name in _INERT_MODULES and "." not in alias.name
    if statement.level or statement.module not in _INERT_MODULES:
        return False
    members = vars(importlib.import_module(statement.module))
    return alias.name in members and not isinstance(members[alias.name], ModuleType)


@cache_per_source
def _count_words(source: Python) -> Counter[str]:
    """Count the words of `source`, except the module names of its `from` imports."""
    return Counter(re.findall(r"\w+", re.sub(r"\bfrom [\w.]+ import\b", "", source.text)))


def find_external_references(index: Index, names_by_path: Mapping[str, Sequence[str]]) -> set[tuple[str, str]]:
    """Return each (path, name) for which another file mentions both the module at `path` and `name`.

    That covers `mock.patch("client.time.sleep")`, `setattr(client, "time", ...)` and `from client import *`.
    """
    paths_by_stem: dict[bytes, list[str]] = {}
    for path in names_by_path:
        paths_by_stem.setdefault(PurePosixPath(path).stem.encode(), []).append(path)
    references: set[tuple[str, str]] = set()
    for other_path, text in index.facts(identifiers).items() if names_by_path else ():
        mentioned = set(text.split())
        stems = paths_by_stem.keys() if mentioned & _MODULE_LOOKUPS else mentioned & paths_by_stem.keys()
        for path in (path for stem in stems for path in paths_by_stem[stem] if path != other_path):
            references.update((path, name) for name in names_by_path[path] if name.encode() in mentioned)
    return references


def find_shadowed_modules(index: Index) -> set[str]:
    """Return the standard modules for which a file or package of the repository may be imported instead."""
    shadowed = set()
    for path in index.paths:
        directory, _, name = path.removesuffix("/__init__.py").removesuffix(".py").rpartition("/")
        if path.endswith(".py") and name in _INERT_MODULES and f"{directory}/__init__.py" not in index.paths:
            shadowed.add(name)
    return shadowed
