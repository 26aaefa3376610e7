"""Attributes, module members and modules that do not exist."""

from collections.abc import Iterator

from pytest_upkeep.analysis.project.missing_members import MEMBER_CODES, MissingMember, find_missing_members
from pytest_upkeep.analysis.project.missing_modules import ModuleLocator
from pytest_upkeep.analysis.project.type_diagnostics import mask_message
from pytest_upkeep.api import Hit, Hits, Index

from .definition import PASS


def _find_members(index: Index, kind: str) -> Iterator[MissingMember]:
    return (member for member in index.compute_once(find_missing_members) if member.kind == kind)


def _create_hit(member: MissingMember, message: str) -> Hit:
    return Hit(member.line, mask_message(message), member.path, category=None if member.is_certain else "hardening")


@PASS.rule(
    Index,
    name="unknown-attribute",
    severity="high",
    uses=MEMBER_CODES,
    aliases="no-member E1101",
    why="Reading the attribute raises AttributeError.",
    remedy="Use an attribute that the class has, set this one in `__init__`, or correct the annotation.",
    bad="class Job:\n    def __init__(self):\n        self.title = ''\n    def show(self):\n        return self.name\n",
    good="class Job:\n    def __init__(self):\n        self.name = ''\n    def show(self):\n        return self.name\n",
)
def check_unknown_attribute(index: Index) -> Hits:
    """ty finds no such attribute, and no subclass, mixin or outside assignment in the repository supplies it.

    It is a hardening finding if the class may be a mixin or may get attributes dynamically, or if another class has
    the attribute, so that the annotation may be what is wrong. A class that relies on dynamic attributes is exempt,
    as is an object that a test replaces with a mock.
    """
    for member in _find_members(index, "attribute"):
        hit = _create_hit(member, f"`{member.owner}` has no attribute `{member.name}`")
        yield hit if member.is_certain else hit._replace(cause=f"{member.path} {hit.message}")


@PASS.rule(
    Index,
    name="unknown-exception-attribute",
    uses=MEMBER_CODES,
    aliases="no-member E1101",
    why="The handler raises AttributeError, which hides the failure that it was meant to report.",
    remedy="Use `str(error)`, or an attribute that this exception has.",
    bad="try:\n    run()\nexcept ValueError as error:\n    print(error.message)\n",
    good="try:\n    run()\nexcept OSError as error:\n    print(error.strerror)\n",
)
def check_unknown_exception_attribute(index: Index) -> Hits:
    """A built-in exception lacks what is read: `message` or, as hardening, `errno`, `strerror` or `msg`."""
    for member in _find_members(index, "exception"):
        yield _create_hit(member, f"`{member.owner}` has no attribute `{member.name}`")


@PASS.rule(
    Index,
    name="not-in-module",
    severity="high",
    uses=MEMBER_CODES,
    aliases="no-name-in-module no-member E0611 E1101",
    why="The import raises ImportError, or the lookup raises AttributeError.",
    remedy="Use the name that the module has now, or restore this one.",
    bad={"shop/__init__.py": "", "shop/tax.py": "RATE = 2\n", "shop/cart.py": "from .tax import RATES\n"},
    good={"shop/__init__.py": "", "shop/tax.py": "RATE = 2\n", "shop/cart.py": "from .tax import RATE\n"},
)
def check_not_in_module(index: Index) -> Hits:
    """A name is imported or read from a first-party module that neither defines it nor has dynamic members.

    Reading a private attribute is a hardening finding.
    """
    locator = index.compute_once(ModuleLocator)
    for member in _find_members(index, "module"):
        if not locator.may_be_shadowed(member.owner):
            yield _create_hit(member, f"{member.owner} does not define `{member.name}`")


@PASS.rule(
    Index,
    name="misspelt-library-call",
    severity="high",
    uses=MEMBER_CODES,
    aliases="no-member no-name-in-module E1101 E0611",
    why="The standard library has no such member, so the line raises AttributeError or ImportError.",
    remedy="Correct the spelling, or declare a `requires-python` whose oldest version has the member.",
    bad="import os\nprint(os.path.exist('notes'))\n",
    good="import os\nprint(os.path.exists('notes'))\n",
)
def check_misspelt_library_call(index: Index) -> Hits:
    """A public name is imported or read from a standard module that has it on no platform.

    It is a hardening finding if only the target version lacks it: the oldest that the project declares, or the newest.
    """
    for member in _find_members(index, "standard-module"):
        qualifier = " in every supported version of Python" if member.depends_on_version else ""
        yield _create_hit(member, f"`{member.owner}` does not have `{member.name}`{qualifier}")


@PASS.rule(
    Index,
    name="missing-module",
    severity="high",
    uses=MEMBER_CODES,
    aliases="import-error no-name-in-module E0401 E0611",
    why="The repository has no such module, so the import raises ImportError.",
    remedy="Restore the module, or update or remove the import.",
    bad={"shop/__init__.py": "", "shop/cart.py": "from shop.tax import RATE\n"},
    good={"shop/__init__.py": "", "shop/tax.py": "RATE = 2\n", "shop/cart.py": "from shop.tax import RATE\n"},
)
def check_missing_module(index: Index) -> Hits:
    """An unguarded import names a first-party module that has no file and is neither ignored nor built."""
    for path, line, stem in index.compute_once(ModuleLocator).find_missing():
        yield Hit(line, f"`{stem}.py` is imported but does not exist", path, key=stem.rpartition("/")[2])
