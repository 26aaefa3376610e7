"""The records in a file's taint summary."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

SinkKind = Literal["sql", "shell", "code", "pickle", "yaml", "path", "template", "redirect", "url"]
OriginKind = Literal["request", "download", "argv", "unknown", "sql-text", "parameter", "result", "field"]

# An origin's flags are these two, and each `SinkKind` for which the value has been sanitised.
INTERPOLATED = "interpolated"  # the value has become part of a longer string
VALIDATED = "validated"  # the value has passed a check or a substitution whose effect is not known

URL_SINKS = ("redirect", "url")
LOCATION_SINKS = ("path", *URL_SINKS)
LOCAL_PREFIX = ":"  # starts a qualified name that is defined in the same file


class Origin(Struct, frozen=True, array_like=True):
    """Where a value may come from. A constant has no origin, unless it contains SQL keywords ("sql-text").

    The last three kinds refer to other code. A "parameter" is the parameter `member` of the function `owner`. A
    "result" is what the call at `call_index` returns, or the element `member` of it. A "field" is the attribute
    `member` of a request body whose class is `owner`.
    """

    kind: OriginKind
    label: str = ""  # the code, for messages
    flags: frozenset[str] = frozenset()
    owner: str = ""
    member: str = ""
    call_index: int = 0


class Sink(Struct, frozen=True, array_like=True):
    kind: SinkKind
    callee: str
    line: int
    last_line: int
    origins: list[Origin]
    is_certain: bool  # False for a method such as `execute` on an object that may not be a database


class CallSite(Struct, frozen=True, array_like=True):
    callee: str  # a qualified name
    line: int
    last_line: int
    arguments: dict[str, list[Origin]]  # by keyword or by position
    is_route: bool = False  # a URL pattern, through which a framework calls a view


class FunctionSummary(Struct, frozen=True, array_like=True):
    parameters: list[str]  # the positional ones, without `self`
    results: dict[str, list[Origin]] | None  # by tuple index, or "" for the whole value; None if not analysed


class FileSummary(Struct, frozen=True, array_like=True):
    sinks: list[Sink]
    calls: list[CallSite]
    functions: dict[str, FunctionSummary]  # by qualified name
    aliases: dict[str, list[str]]  # a class's bases, an instance's class, or what a package re-exports
    text_fields: list[str]  # `Model.field` for each unconstrained string in a Pydantic model


def add_flags(origins: Iterable[Origin], *flags: str) -> list[Origin]:
    return [structs.replace(origin, flags=origin.flags.union(flags)) for origin in origins]
