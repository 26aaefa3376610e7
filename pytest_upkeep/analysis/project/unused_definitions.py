"""Python definitions that nothing in the repository uses. References are matched by name, without types."""

import ast
import builtins
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import PurePosixPath
from threading import RLock
from typing import NamedTuple

from ...sources.python import DEFINITIONS, FUNCTIONS, Python
from ..index import Index, fact, identifiers
from ..python.ast_helpers import get_dotted_name, get_unqualified_name, is_docstring, is_stub
from .python_references import collect_references, list_declared_exports, may_register, references

MIN_HOOK_MODULES = 3  # a public name that this many modules define is an interface, which a host looks up

# The standard library calls these on any object that has them.
_PROTOCOL_METHODS = frozenset(
    {*dir(io.TextIOWrapper), *dir(io.BytesIO), *dir(dict), *dir(SourceFileLoader), *dir(RLock()), "find_spec"}
    | {"_asdict", "_replace", "to_python", "to_url"}
)
# These base classes neither register a subclass nor call methods that it adds.
_INERT_BASES = frozenset(
    {*dir(builtins), "ABC", "Generic", "Protocol", "NamedTuple", "TypedDict", "Enum", "IntEnum", "StrEnum"}
) - {"type"}
_DISCOVERED_NAME = re.compile(
    r"pytest_|[tT]est|main$|setup|teardown|visit_|depart_|do_|on_|process_(view|exception|request|response)$"
    r"|(\w+_)?handler$|(DOCUMENTATION|EXAMPLES|RETURN|ANSIBLE_METADATA)$"
)
# A framework or a build tool reads the public module-level names of these files.
_CONFIGURATION_PATH = re.compile(
    r"conf|settings|migrations/|versions/|hook|locale/|(^|/)(noxfile|fabfile|dodo|tasks|setup|[aw]sgi|_?version|__about__)\.py"
)
_NON_REFERENCING_PATH = re.compile(r"(?i)change|history|news|release|(^|/)(\.git\w+|license|copying)$")
_API_DOC_DIRECTIVES = frozenset({"automodule", "autoclass", "autofunction", "mkdocstrings", "apidoc", "autoapi"})


class Definition(NamedTuple):
    name: str
    line: int
    kind: str  # function, class, method, attribute or constant
    owner: str = ""  # the class of a method or an attribute
    has_docstring: bool = False

    @property
    def label(self) -> str:
        return f"{self.kind} `{self.owner}.{self.name}`" if self.owner else f"{self.kind} `{self.name}`"


class ModuleDefinitions(NamedTuple):
    unreferenced: list[Definition]  # within the module itself
    bases: dict[str, list[str]]  # by class name; qualified by their imports, and without the inert ones
    exports: set[str]
    has_global_lookup: bool  # it looks up its own module-level names at run time
    has_method_lookup: bool
    is_script: bool  # it tests `__name__`


class UnusedDefinition(NamedTuple):
    path: str
    definition: Definition
    is_tested: bool
    may_have_callers: bool  # outside the repository, or through reflection


@fact(Python, roles="main")
def module_definitions(source: Python) -> ModuleDefinitions:
    used_names = {name.id for name in source.nodes(ast.Name) if type(name.ctx) is not ast.Store}
    used_names |= collect_references(source).names
    unreferenced = [
        definition
        for definition in _iter_definitions(source)
        if definition.name not in used_names
        and not definition.name.endswith("_")
        and not _DISCOVERED_NAME.match(definition.name)
    ]
    bases = {node.name: _list_active_bases(source, node) for node in source.nodes(ast.ClassDef)}
    exports = list_declared_exports(source) | (source.imports.keys() if source.name == "__init__.py" else set())
    lookups = [
        call.args for call in source.calls("getattr") if call.args[1:] and type(call.args[1]) is not ast.Constant
    ]
    has_method_lookup = any(get_dotted_name(arguments[0]) in ("self", "cls") for arguments in lookups)
    has_global_lookup = any(type(arguments[0]) is ast.Subscript for arguments in lookups) or any(
        _is_lookup_table(source, call) for call in source.calls("globals")
    )
    conditions = (node.test for node in source.tree.body if isinstance(node, ast.If))
    is_script = any(get_dotted_name(getattr(test, "left", None)) == "__name__" for test in conditions)
    return ModuleDefinitions(unreferenced, bases, exports, has_global_lookup, has_method_lookup, is_script)


def _is_lookup_table(source: Python, call: ast.Call) -> bool:
    """Return whether the result of `globals()` is read, and not only written."""
    parent = source.parent(call)
    return get_unqualified_name(parent) != "update" and not isinstance(getattr(parent, "ctx", None), ast.Store)


def _list_active_bases(source: Python, node: ast.ClassDef) -> list[str]:
    expressions = [*node.bases, *(keyword.value for keyword in node.keywords if keyword.arg == "metaclass")]
    names = [source.dotted(base.value if isinstance(base, ast.Subscript) else base) or "?" for base in expressions]
    return [name for name in names if name.rpartition(".")[2] not in _INERT_BASES]


def _iter_definitions(source: Python) -> Iterator[Definition]:
    for node in () if source.name.endswith(".pyi") else source.tree.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if name.isupper():
                yield Definition(name, node.lineno, "constant")
            case _ if isinstance(node, DEFINITIONS) and not may_register(node):
                kind = "class" if isinstance(node, ast.ClassDef) else "function"
                yield Definition(node.name, node.lineno, kind, "", is_docstring(node.body[0]))
                if isinstance(node, ast.ClassDef):
                    yield from _iter_members(node)


def _iter_members(owner: ast.ClassDef) -> Iterator[Definition]:
    for method in owner.body:
        if not isinstance(method, FUNCTIONS):
            continue
        if not may_register(method) and not is_stub(method) and method.name not in _PROTOCOL_METHODS:
            yield Definition(method.name, method.lineno, "method", owner.name, is_docstring(method.body[0]))
        for statement in method.body if method.name == "__init__" else ():
            match statement:
                case ast.Assign(targets=[ast.Attribute(value=ast.Name(id="self"), attr=name)]) if name[0] == "_":
                    if not isinstance(statement.value, ast.Call):  # the attribute may keep a new object alive
                        yield Definition(name, statement.lineno, "attribute", owner.name)


def find_unused_definitions(index: Index) -> list[UnusedDefinition]:
    """Return the definitions that nothing but tests refers to. Call it through `index.compute_once`."""
    modules = index.facts(module_definitions)
    used_names: set[str] = set()
    tested_names: set[str] = set()
    affix_set: set[str] = set()
    configured_classes: set[str] = set()
    imported_modules: set[str] = set()
    for path, file_references in index.facts(references).items():
        if index.get_role(path) == "test":
            tested_names |= file_references.names
        else:
            used_names |= file_references.names
            affix_set |= file_references.affixes
            configured_classes |= file_references.class_paths
            imported_modules.update(module_name for module_name, _ in file_references.members)
    affixes = tuple(affix_set)
    candidates = [
        (path, definition)
        for path, module in modules.items()
        for definition in module.unreferenced
        if definition.name not in used_names
        and not definition.name.startswith(affixes)
        and not definition.name.endswith(affixes)
    ]
    if not candidates:
        return []
    words = {*(definition.name, definition.owner) for _, definition in candidates} | _API_DOC_DIRECTIVES
    mentions = _find_mentions(index, words)
    has_api_docs = any(mentions[word] or word in used_names for word in _API_DOC_DIRECTIVES)
    framework_classes = _find_framework_classes(modules, configured_classes)
    exports = {*module.exports for module in modules.values()}
    module_counts = Counter(definition.name for _, definition in candidates)
    unused = []
    for path, definition in candidates:
        module = modules[path]
        mentioning_paths = mentions[definition.name]
        if definition.owner and definition.name.isalpha():  # an ordinary word in a document needs its class too
            documents = {other for other in mentioning_paths if index.get_language(other) in ("markdown", "rst")}
            mentioning_paths = mentioning_paths - (documents - mentions[definition.owner])
        if definition.owner in framework_classes or any(index.get_role(other) != "test" for other in mentioning_paths):
            continue
        is_subclass = definition.kind == "class" and bool(module.bases[definition.name])
        is_public = not definition.name.startswith("_")
        if is_public:
            is_exported = definition.owner in exports
            is_configuration = not definition.owner and _CONFIGURATION_PATH.search(path)
            is_documented = has_api_docs and definition.has_docstring
            is_hook = is_subclass or module_counts[definition.name] >= MIN_HOOK_MODULES
            # A module that the program neither imports nor runs exists for external callers.
            is_interface = not module.is_script and PurePosixPath(path).stem not in imported_modules
            if is_exported or is_configuration or is_documented or is_hook or is_interface:
                continue
        has_lookup = module.has_method_lookup if definition.owner else module.has_global_lookup
        may_have_callers = is_public or is_subclass or has_lookup or definition.kind == "attribute"
        is_tested = definition.name in tested_names or bool(mentioning_paths)
        unused.append(UnusedDefinition(path, definition, is_tested, may_have_callers))
    return unused


def _find_mentions(index: Index, words: Iterable[str]) -> dict[str, set[str]]:
    """Return the files that contain each of `words`, except those for which `references` has exact data."""
    paths_by_word = defaultdict(set)
    encoded_words = {word.encode() for word in words}
    parsed_paths = index.facts(references)
    for path, text in index.facts(identifiers).items():
        if path in parsed_paths or (not path.endswith((".py", ".ipynb")) and _NON_REFERENCING_PATH.search(path)):
            continue
        for word in encoded_words.intersection(text.split()):
            paths_by_word[word.decode()].add(path)
    return paths_by_word


def _find_framework_classes(modules: Mapping[str, ModuleDefinitions], configured_classes: set[str]) -> set[str]:
    """Return the classes whose methods third-party code may call.

    Those are its subclasses and the `configured_classes`, with their own subclasses and mixins.
    """
    class_names = {*module.bases for module in modules.values()}
    packages = {*path.removesuffix(".py").split("/") for path in modules}
    subclasses, superclasses = defaultdict(set), defaultdict(set)
    roots = set(configured_classes)
    for module in modules.values():
        for name, bases in module.bases.items():
            for base in bases:
                package, dot, _ = base.partition(".")
                base_name = base.rpartition(".")[2]
                is_first_party = not dot or not package or package in packages
                if is_first_party and base_name in class_names and base_name != name:
                    subclasses[base_name].add(name)
                    superclasses[name].add(base_name)
                else:
                    roots.add(name)
    return _compute_closure(_compute_closure(roots, subclasses), superclasses)


def _compute_closure(names: set[str], edges: Mapping[str, set[str]]) -> set[str]:
    reached, pending = set(names), list(names)
    while pending:
        new_names = edges.get(pending.pop(), set()) - reached
        reached |= new_names
        pending += new_names
    return reached
