"""ty's reports of missing attributes and module members, without those that the rest of the repository refutes."""

import builtins
import posixpath
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from ...sources.file_types import is_auxiliary
from ...sources.python import Python
from ..index import Index, TypeDiagnostic, fact, identifiers
from ..python.expected_failures import list_expected_failures
from ..python.mocks import list_mock_reads
from .classes import ClassHierarchy, Family
from .standard_members import list_standard_attributes, list_standard_names
from .type_diagnostics import COROUTINE_TYPE, find_diagnostics

MEMBER_CODES = "ty:missing-attribute ty:missing-module-member"

_MODULE_MESSAGE = re.compile(r"Module `([\w.]+)` has no member `(\w+)`")
_OBJECT_MESSAGE = re.compile(r"(?:Object of type|Class) `(.+)` has no attribute `(\w+)`")
_DYNAMIC_GLOBALS = (
    r"(?<! in )\bglobals\(\)(?!\.get\()|\b(?:locals|vars)\(\)(?:\[|\.update)|sys\.modules(?:\[|\.get\()__name__"
    r"|(?<![\w.])exec\((?![\w.]+, )|^__path__|global_enum"
)
_MAX_OWNERS = 5  # an attribute that is read from more classes that lack it is supplied by a framework
_MAX_ASSIGNING_FILES = 3  # an attribute that more files assign is too common to trace
_LITERAL_TYPES = ((r'Literal\[".*|LiteralString', "str"), (r'Literal\[b".*', "bytes"), (r"Literal\[-?\d.*", "int"))
_BUILTIN_MEMBERS = {*dir(builtin) for builtin in (str, bytes, int, float, list, dict, set)}
_EXCEPTION_MEMBERS = ("message", "errno", "strerror", "msg")  # commonly expected of exceptions that lack them
# Standard classes whose instances are rarely of a subclass with other members.
CONCRETE_CLASSES = {
    *("bool", "bytearray", "bytes", "dict", "float", "frozenset", "int", "list", "set", "str", "tuple"),
    *("date", "datetime", "time", "timedelta", "Decimal", "Match", "Path", "Pattern", "UUID", "deque", "defaultdict"),
}
# Standard classes whose instances are mostly of a subclass, or are given attributes.
_EXTENSIBLE_CLASSES = re.compile(
    r"object|type|None|AST|expr|stmt|\w*(?:IO|IOBase|IOWrapper|Handler|Server|Record|Loop|Transport|Protocol|Type)"
    r"|Logger|Thread|Action|Message|Enum|TestCase|Callable|Iterable|Iterator|Mapping|Sequence|Collection|socket|\W.*"
)


class MissingMember(NamedTuple):
    kind: Literal["attribute", "exception", "module", "standard-module"]
    path: str
    line: int
    owner: str  # a class, a standard module, or the file of a first-party module
    name: str
    is_certain: bool
    depends_on_version: bool = False


@fact(Python, roles="main test example fixture excluded")
def has_dynamic_globals(source: Python) -> bool:
    """Return whether the module may have members that no statement of it names."""
    words = ("globals()", "locals()", "vars()", "sys.modules", "exec(", "__path__", "global_enum")
    return source.has(*words) and bool(source.matches(_DYNAMIC_GLOBALS))


@fact(Python, roles="main test example fixture excluded")
def has_star_import(source: Python) -> bool:
    return source.has("import *")


def find_missing_members(index: Index) -> list[MissingMember]:
    """Return every missing member. Call it through `index.compute_once`."""
    return _MemberClassifier(index).find_members()


class _MemberClassifier:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._hierarchy = index.compute_once(ClassHierarchy)
        self._dynamic_reads: dict[str, list[MissingMember]] = defaultdict(list)  # by the class that is dynamic

    def find_members(self) -> list[MissingMember]:
        """Return the missing members, except those of a class that evidently relies on dynamic attributes."""
        members = list(self._classify_diagnostics())
        supplied = {*reads for reads in self._dynamic_reads.values() if _shows_convention(reads)}
        return [member for member in members if member not in supplied]

    def _classify_diagnostics(self) -> Iterator[MissingMember]:
        imports = find_diagnostics(self._index, "missing-module-member", "ImportError")
        reads = list(find_diagnostics(self._index, "missing-attribute", "AttributeError"))
        messages = {diagnostic.message for _, diagnostic in reads}
        owner_counts = Counter(match[2] for match in map(_OBJECT_MESSAGE.match, messages) if match)
        for path, diagnostic in (*imports, *reads):
            match = _MODULE_MESSAGE.match(diagnostic.message) or _OBJECT_MESSAGE.match(diagnostic.message)
            if not match or (match[2].startswith("__") and match[2].endswith("__")):
                continue
            owner, name = match.groups()
            if match.re is _OBJECT_MESSAGE:
                if owner_counts[name] > _MAX_OWNERS and name not in _EXCEPTION_MEMBERS:
                    continue
                member = self._classify_attribute(path, diagnostic, owner, name)
            elif name in self._hierarchy.external_attributes:
                continue
            elif owner.partition(".")[0] in sys.stdlib_module_names and not self._find_modules(owner):
                member = self._classify_standard_member(path, diagnostic, owner, name)
            else:
                member = self._classify_module_member(path, diagnostic, owner, name)
            if member:
                yield member

    def _classify_attribute(
        self, path: str, diagnostic: TypeDiagnostic, type_text: str, name: str
    ) -> MissingMember | None:
        if (diagnostic.line, name) in (self._index.get_fact(path, list_mock_reads) or ()):
            return None
        hierarchy = self._hierarchy
        is_self = "Self@" in type_text
        if is_self:
            class_names = hierarchy.find_enclosing_classes(path, diagnostic.line)
        else:
            class_names = _parse_class_names(type_text)
        if not class_names or COROUTINE_TYPE.search(diagnostic.message):
            return None
        families = [hierarchy.get_family(path, owner) for owner in class_names if hierarchy.is_first_party(owner)]
        if any(name in family.members or family.is_metaclass for family in families):
            return None
        member = MissingMember("attribute", path, diagnostic.line, class_names[-1], name, is_certain=False)
        if len(families) < len(class_names):
            return self._classify_standard_attribute(member, diagnostic)
        if any(family.is_mixin and family.has_external_mixin for family in families):
            return None
        if any(self._may_be_assigned(member, family) for family in families):
            return None
        if any(_may_be_inherited(name, family) for family in families):
            return None
        if dynamic_names := [*family.dynamic_names for family in families]:
            for dynamic_name in dynamic_names:
                self._dynamic_reads[dynamic_name].append(member)
            return member
        if any(family.is_decorated for family in families) or type_text.startswith("<super"):
            return member
        if is_self:  # a mixin with no subclass here may be for classes outside the repository
            return member._replace(is_certain=families[-1].has_descendants or not families[-1].is_mixin)
        return member._replace(is_certain=name not in hierarchy.all_members and name not in _BUILTIN_MEMBERS)

    def _may_be_assigned(self, member: MissingMember, family: Family) -> bool:
        """Return whether an assignment from outside the class may supply `member`.

        If an unrelated class has the attribute, an assignment counts only in a file that names a class of `family`.
        """
        paths = self._hierarchy.external_attributes.get(member.name, [])
        if member.name not in self._hierarchy.all_members or len(paths) > _MAX_ASSIGNING_FILES:
            return bool(paths)
        names = {name.encode() for name in family.names}
        return any(not names.isdisjoint(self._get_identifiers(path)) for path in paths)

    def _get_identifiers(self, path: str) -> list[bytes]:
        return (self._index.get_fact(path, identifiers) or b"").split()

    def _classify_standard_attribute(self, member: MissingMember, diagnostic: TypeDiagnostic) -> MissingMember | None:
        """Classify an attribute of a standard class. The object may be of a subclass, or its annotation wrong."""
        builtin = getattr(builtins, member.owner, None)
        if isinstance(builtin, type) and issubclass(builtin, BaseException):
            return (
                member._replace(kind="exception", is_certain=member.name == "message")
                if member.name in _EXCEPTION_MEMBERS
                else None
            )
        is_defined = member.name in self._hierarchy.all_members or member.name in self._hierarchy.external_attributes
        if is_defined or member.name.startswith("_") or _EXTENSIBLE_CLASSES.fullmatch(member.owner):
            return None
        is_unique = member.name not in _BUILTIN_MEMBERS and self._index.mentions(member.name) == 1
        return member._replace(
            is_certain=is_unique and member.owner in CONCRETE_CLASSES and not diagnostic.depends_on_version
        )

    def _classify_standard_member(
        self, path: str, diagnostic: TypeDiagnostic, module: str, name: str
    ) -> MissingMember | None:
        member = MissingMember("standard-module", path, diagnostic.line, module, name, is_certain=True)
        if diagnostic.depends_on_version and name not in sys.stdlib_module_names:
            is_product_code = self._index.get_role(path) == "main" and not is_auxiliary(path)
            return member._replace(is_certain=False, depends_on_version=True) if is_product_code else None
        if name.startswith("_") or name in list_standard_names(module) or module in ("builtins", "__main__"):
            return None
        return member

    def _classify_module_member(
        self, path: str, diagnostic: TypeDiagnostic, module: str, name: str
    ) -> MissingMember | None:
        """Classify a member of a first-party module. Where the name fits several files, the nearest one is meant."""
        index = self._index
        candidates = self._find_modules(module)
        file = max(candidates, key=lambda file: len(posixpath.commonpath([file, path])), default=path)
        is_shadowing = "." not in module and file == path  # a script that is named after the library that it imports
        if not candidates or is_shadowing or f"{file}i" in index.paths or index.get_fact(file, has_dynamic_globals):
            return None
        is_mentioned = name.encode() in self._get_identifiers(file)
        has_guards = bool(index.get_fact(file, list_expected_failures))
        if is_mentioned and (has_guards or index.get_role(file) == "excluded"):
            return None  # it may be defined in a branch for another version
        if index.get_fact(file, has_star_import) and not self._are_imports_resolved(file):
            return None
        if file.endswith("/__init__.py") and self._may_be_submodule(file.removesuffix("__init__.py") + name):
            return None
        # A private attribute may be set on the module by code that is generated or executed.
        is_certain = diagnostic.code == "missing-module-member" or not name.startswith("_")
        return MissingMember("module", path, diagnostic.line, file, name, is_certain)

    def _are_imports_resolved(self, path: str) -> bool:
        """Return whether each `import *` in `path` is of a sibling module with no such import of its own."""
        directory = posixpath.dirname(path)
        star_importers = self._index.facts(has_star_import)
        has_chain = any(other != path and other.startswith(directory) for other in star_importers)
        return not has_chain and path not in self._index.facts(has_absolute_star_import)

    def _may_be_submodule(self, stem: str) -> bool:
        """Return whether `stem` is a module that ty does not read, or one that a build may generate."""
        name = posixpath.basename(stem)
        is_extension = name.startswith("_") and ("_" not in name[1:] or self._has_native_code)
        is_generated = is_extension or name.endswith(("version", "_pb2", "_pb2_grpc"))
        return is_generated or stem in self._stems or bool(self._index.find_ignored([f"{stem}.py"]))

    def _find_modules(self, module: str) -> list[str]:
        """Return the files that the dotted name `module` may stand for."""
        suffix = "/" + module.replace(".", "/")
        return [
            path
            for stem, path in self._modules_by_name.get(module.rpartition(".")[2], ())
            if stem.endswith(suffix) and f"{stem.removesuffix(suffix)}/__init__.py"[1:] not in self._index.paths
        ]

    @cached_property
    def _modules_by_name(self) -> dict[str, list[tuple[str, str]]]:
        modules = defaultdict(list)
        for path in sorted(path for path in self._index.paths if path.endswith(".py")):
            stem = "/" + path.removesuffix(".py").removesuffix("/__init__")
            modules[posixpath.basename(stem)].append((stem, path))
        return modules

    @cached_property
    def _has_native_code(self) -> bool:
        return any(path.endswith((".c", ".cc", ".cpp", ".pyx", ".rs", ".f90")) for path in self._index.paths)

    @cached_property
    def _stems(self) -> set[str]:
        return {re.sub(r"\.[^/]*$", "", path) for path in self._index.paths} | self._index.directories


@fact(Python, roles="main test example fixture excluded")
def has_absolute_star_import(source: Python) -> bool:
    return source.has("import *") and bool(source.matches(r"from \w[\w.]* import \*"))


def _may_be_inherited(name: str, family: Family) -> bool:
    """Return whether a standard base class may have the attribute `name`, which its stub omits."""
    packages = {base.partition(".")[0] for base in family.external_bases if "." in base}
    return any(name in list_standard_attributes(package) for package in packages)


def _shows_convention(reads: list[MissingMember]) -> bool:
    """Return whether undeclared attributes are read repeatedly, or more than one is read from a class."""
    return len({read.name for read in reads}) < len(reads) or len({read.owner for read in reads}) < len(reads)


def _parse_class_names(type_text: str) -> list[str]:
    """Return the classes in a union, without `None`. Return an empty list for a callable or a narrowed type."""
    for pattern, class_name in _LITERAL_TYPES:
        if re.fullmatch(pattern, type_text):
            return [class_name]
    text = re.sub(r"^type\[(.*)\]$|^<class '(.*)'>$", r"\1\2", type_text)
    text = re.sub(r" & ~\w+", "", text)
    while (stripped := re.sub(r"\[[^\[\]]*\]", "", text)) != text:
        text = stripped
    names = [part.strip("()").partition(" @ ")[0].rpartition(".")[2] for part in text.split(" | ") if part != "None"]
    return names if all(name.isidentifier() for name in names) else []
