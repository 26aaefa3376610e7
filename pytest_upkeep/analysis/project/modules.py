"""The repository's Python modules, by the names under which they are imported."""

import ast
from collections import defaultdict
from functools import cache

from ...sources.python import DEFINITIONS, Python
from ..index import Index, fact, identifiers

MAX_NAME_COMPONENTS = 20


def modules(index: Index) -> dict[str, list[str]]:
    """Return the files that each dotted name may refer to."""

    @cache
    def get_package_prefix(directory: str) -> str:
        parent, _, name = directory.rpartition("/")
        outer_prefix = get_package_prefix(parent) if directory else ""
        return f"{outer_prefix}{name}." if outer_prefix or f"{directory}/__init__.py" in index.paths else ""

    paths_by_name = defaultdict(list)
    for path in sorted(index.paths):
        if path.endswith((".py", ".pyx")) and index.get_role(path) != "fixture":
            directory, _, filename = path.rpartition("/")
            prefix = get_package_prefix(directory)
            if prefix or directory in ("", "src"):
                paths_by_name[(prefix + filename.partition(".")[0]).removesuffix(".__init__")].append(path)
    return dict(paths_by_name)


def holds(index: Index, path: str, word: str) -> bool:
    """Return whether the text of `path` contains the identifier `word`."""
    return f" {word} ".encode() in b" %b " % (index.get_fact(path, identifiers) or b"")


def locate(index: Index, dotted: str) -> tuple[str, list[str]]:
    """Return the longest prefix of `dotted` that is a module of the repository, and the remaining components."""
    known_modules = index.compute_once(modules)
    parts = dotted.split(".")[:MAX_NAME_COMPONENTS]
    length = next((length for length in range(len(parts), 0, -1) if ".".join(parts[:length]) in known_modules), 0)
    return ".".join(parts[:length]), parts[length:]


@fact(Python, roles="main test fixture excluded")
def is_open(source: Python) -> bool:
    """Whether a module may have attributes that none of its statements binds by name."""
    names = set(_list_global_names(source))
    if names & {"*", "__getattr__", "__path__"} or source.calls("globals", "locals", "vars", "exec"):
        return True
    return source.has("modules") and any(source.dotted(node) == "sys.modules" for node in source.nodes(ast.Attribute))


@fact(Python, roles="main test example excluded")
def global_names(source: Python) -> str:
    """The names that a module binds, separated by spaces."""
    return " ".join({"__name__", *_list_global_names(source)})


def _list_global_names(source: Python) -> list[str]:
    names = [name for declaration in source.nodes(ast.Global) for name in declaration.names]
    for statement in source.tree.body:
        for node in (statement,) if isinstance(statement, DEFINITIONS) else source.get_descendants(statement):
            if isinstance(node, DEFINITIONS):
                names.append(node.name)
            elif type(node) is ast.alias:
                names.append(node.asname or node.name.partition(".")[0])
            elif type(node) is ast.Name and type(node.ctx) is ast.Store:
                names.append(node.id)
    return names


def lacks(index: Index, dotted: str) -> str:
    """Return the component of `dotted` that a module of the repository certainly lacks, or an empty string."""
    module, attributes = locate(index, dotted)
    if not module or not attributes or attributes[0].startswith("_"):  # a build may generate a private module
        return ""
    name = attributes[0]
    for path in index.compute_once(modules)[module]:
        bound_names = index.get_fact(path, global_names)
        submodule = path.removesuffix("__init__.py") + name
        if not bound_names or name in bound_names.split() or index.get_fact(path, is_open):
            return ""
        if submodule in index.directories or f"{submodule}.pyi" in index.paths:
            return ""
    return name


def is_public(index: Index, dotted: str) -> bool:
    """Return whether `dotted` starts with a package that the repository provides, and not one from an example."""
    paths = index.compute_once(modules).get(dotted.partition(".")[0], [])
    return any(
        path.endswith("__init__.py") and index.get_role(path) == "main" and path.count("/") < 4 for path in paths
    )
