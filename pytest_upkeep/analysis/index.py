"""The repository-wide index: facts that are extracted from each file once, and cached by its content."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_type_hints

from msgspec import Raw, msgpack

from ..errors import UpkeepError
from ..host.git import Git
from ..sources.base import Source, Symbol


@dataclass(frozen=True)
class Fact[T]:
    """A value that `extract` computes from each file that is an instance of `on` and has one of `roles`."""

    name: str
    on: type[Source]
    extract: Callable[[Any], T]
    roles: frozenset[str]


class TypeDiagnostic(NamedTuple):
    """One diagnostic of the type checker ty. String literals are removed from `message`."""

    line: int
    column: int
    code: str  # the name of ty's rule
    message: str
    definition_path: str = ""  # the file that defines the callee; it starts with `stdlib/` for the standard library
    depends_on_version: bool = False  # whether another version of Python has the missing member


class UnknownFactError(UpkeepError):
    """A rule read a fact that was not extracted from the files."""


def fact[S: Source, T](on: type[S], roles: str = "main test example") -> Callable[[Callable[[S], T]], Fact[T]]:
    """Declare the decorated function as a value to extract from each file, for rules on the `Index`.

    The return annotation must be a type that msgspec can serialise, such as lists, dicts and named tuples. Empty
    results are omitted. In addition to the roles of a file, `roles` accepts "excluded": generated and vendored files.
    """

    def create_fact(extract: Callable[[S], T]) -> Fact[T]:
        name = f"{extract.__module__}.{extract.__name__}".removeprefix("pytest_upkeep.")
        return Fact(name, on, extract, frozenset(roles.split()))

    return create_fact


_SEPARATORS_TO_SPACES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256)
)


@fact(Source, roles="main test example fixture excluded")
def identifiers(source: Source) -> bytes:
    """The distinct identifiers in the file, separated by spaces."""
    if source.language == "translation" or source.name.endswith((".svg", ".lock", ".map", ".min.js", ".css")):
        return b""
    return b" ".join(set(source.text.encode().translate(_SEPARATORS_TO_SPACES).split()))


@fact(Source)
def outline(source: Source) -> list[Symbol]:
    return source.outline


class Index:
    """The argument of cross-file rules, whose hits must have a `path`."""

    def __init__(
        self,
        paths: Iterable[str],
        file_types: Mapping[str, tuple[str, str]],
        encoded_facts: Mapping[str, Mapping[str, Raw]],
        fact_names: Container[str],
        find_ignored: Callable[[Iterable[str]], set[str]],
        git: Git,
    ) -> None:
        """`file_types` has each text file's language and role. `fact_names` are the facts that were extracted."""
        self.paths = frozenset(paths)  # every file, including binaries and symbolic links
        self.git = git
        self.find_ignored = find_ignored  # returns those of its paths that git would ignore; each call runs git
        self.type_diagnostics: Mapping[str, list[TypeDiagnostic]] = {}  # by path, for the `ty:` codes in rules' `uses`
        self._file_types = file_types
        self._encoded_facts = encoded_facts
        self._fact_names = fact_names
        self._facts: dict[str, dict[str, Any]] = {}
        self._decoders: dict[str, Callable[[Raw], Any]] = {}
        self._mentions: dict[str, Counter[bytes]] = {}
        self._cache: dict[Callable[..., Any], Any] = {}

    @cached_property
    def directories(self) -> frozenset[str]:
        directories: set[str] = set()
        for path in self.paths:
            directory = path.rpartition("/")[0]
            while directory and directory not in directories:
                directories.add(directory)
                directory = directory.rpartition("/")[0]
        return frozenset(directories)

    def get_language(self, path: str) -> str:
        return self._file_types.get(path, ("", ""))[0]

    def get_role(self, path: str) -> str:
        return self._file_types.get(path, ("", "excluded"))[1]

    def facts[T](self, fact: Fact[T]) -> dict[str, T]:
        """Return the value of `fact` for each file that has one, sorted by path."""
        if fact.name not in self._facts:
            decode = self._get_decoder(fact)
            self._facts[fact.name] = {
                path: decode(facts[fact.name]) for path, facts in self._encoded_facts.items() if fact.name in facts
            }
        return self._facts[fact.name]

    def get_fact[T](self, path: str, fact: Fact[T]) -> T | None:
        """Return the value of `fact` for `path`, without decoding it for the other files."""
        decode = self._get_decoder(fact)
        encoded = self._encoded_facts.get(path, {}).get(fact.name)
        return None if encoded is None else decode(encoded)

    def _get_decoder[T](self, fact: Fact[T]) -> Callable[[Raw], T]:
        if fact.name not in self._decoders:
            if fact.name not in self._fact_names:  # an empty result would make the rule pass
                raise UnknownFactError(
                    f"The fact {fact.name} was not extracted. Import it eagerly at the top of the rule's module."
                )
            self._decoders[fact.name] = msgpack.Decoder(get_type_hints(fact.extract).get("return", Any)).decode
        return self._decoders[fact.name]

    def compute_once[T](self, compute: Callable[[Index], T]) -> T:
        """Return `compute(index)`, which is cached for all rules."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        result: T = self._cache[compute]
        return result

    def mentions(self, word: str, among: str = "code tests docs") -> int:
        """Return how many files contain the identifier `word`. `among` selects "tests", "docs" or "code" (the rest)."""
        return sum(self._count_mentions(group)[word.encode()] for group in among.split())

    def _count_mentions(self, group: str) -> Counter[bytes]:
        if group not in self._mentions:
            texts = [text for path, text in self.facts(identifiers).items() if self._get_group(path) == group]
            self._mentions[group] = Counter(b" ".join(texts).split())
        return self._mentions[group]

    def _get_group(self, path: str) -> str:
        language, role = self._file_types[path]
        if role in ("test", "fixture"):
            return "tests"
        return "docs" if language in ("markdown", "rst") else "code"
