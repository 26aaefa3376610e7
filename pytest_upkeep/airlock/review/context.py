"""Prompt context from the rest of the repository, and guidance from the user."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ...audit.configuration import Configuration
from ...config_files import read_text
from ...errors import NotCheckedError
from ...records import Target
from ...sources import file_types, load
from ...sources.python import DEFINITIONS, FUNCTIONS, Python

MAX_CONTEXT_LENGTH = 6000
CONTEXT_FILE = ".upkeep/context.md"
MAX_LISTED_TESTS = 5
MAX_GUIDANCE_SIZE = 50_000


def load_guidance(configuration: Configuration) -> str:
    """Return the project's context file, the `prompt-file` setting's file and the `prompt` setting, concatenated."""
    settings = configuration.settings
    files = []
    context_file = configuration.root / CONTEXT_FILE
    if context_file.is_file() and context_file.resolve() == context_file:  # a symlink could point at a private file
        files.append(context_file)
    if settings.prompt_file:
        files.append(Path(settings.prompt_file).expanduser())
    sections = [read_text(file, MAX_GUIDANCE_SIZE).strip() for file in files]
    return "\n\n".join(filter(None, [*sections, settings.prompt]))


class RelatedCode:
    """The signatures that a file imports from its own repository, and the names of its tests."""

    def __init__(self, root: Path, targets: Mapping[str, Target], is_withheld: Callable[[str], bool]) -> None:
        self._root = root
        self._targets = targets
        self._is_withheld = is_withheld
        self._definitions: dict[str, dict[str, str]] = {}
        self._signatures: dict[str, dict[str, str]] = {}

    @cached_property
    def _paths_by_module_name(self) -> dict[str, list[str]]:
        """Python files by the last component of their module name."""
        paths = defaultdict(list)
        for path in self._targets:
            if path.endswith(".py"):
                paths[_get_module_name(path).rpartition(".")[2]].append(path)
        return paths

    def get_context(self, path: str) -> str:
        """Return the related code of `path`, truncated to about `MAX_CONTEXT_LENGTH` characters."""
        sections = []
        if test_paths := self._find_test_paths(path):
            sections.append(f"# Tests named after it: {', '.join(test_paths[:MAX_LISTED_TESTS])}")
        for imported_path, signatures in self.get_imported_signatures(path).items():
            if signatures:
                sections.append(f"# {imported_path}\n{signatures}")
        text = "\n".join(sections)
        if len(text) <= MAX_CONTEXT_LENGTH:
            return text
        return text[:MAX_CONTEXT_LENGTH].rpartition("\n")[0] + "\n# (more left out)"

    def get_imported_signatures(self, path: str) -> dict[str, str]:
        """Return the signatures of the definitions that `path` imports, by the path of their file."""
        if path not in self._signatures:
            source = self._load_python(path)
            imported_names = self._find_imported_names(source) if source else {}
            signatures = {}
            for imported_path, names in imported_names.items():
                definitions = self._get_definitions(imported_path)
                signatures[imported_path] = "\n".join(text for name, text in definitions.items() if name in names)
            self._signatures[path] = signatures
        return self._signatures[path]

    def _find_test_paths(self, path: str) -> list[str]:
        stem = _get_module_name(path).rpartition(".")[2]
        return [
            test_path
            for name in (f"test_{stem}", f"{stem}_test")
            for test_path in self._paths_by_module_name.get(name, ())
            if not self._is_withheld(test_path) and file_types.detect_role(test_path, "python") == "test"
        ]

    def _load_python(self, path: str) -> Python | None:
        target = self._targets.get(path)
        if not target or not target.digest or not path.endswith(".py") or self._is_withheld(path):
            return None
        try:
            source = load.read_source(self._root, target)
        except NotCheckedError, OSError:
            return None
        return source if isinstance(source, Python) and not source.parse_error else None

    def _find_imported_names(self, source: Python) -> dict[str, set[str]]:
        package = source.path.split("/")[:-1]
        dotted_names = {*source.imports.values(), *(source.dotted(call.func) for call in source.nodes(ast.Call))}
        names_by_path: dict[str, set[str]] = defaultdict(set)
        for dotted_name in sorted(dotted_names):
            if level := len(dotted_name) - len(dotted_name.lstrip(".")):
                dotted_name = ".".join([*package[: len(package) + 1 - level], dotted_name[level:]])
            module, _, name = dotted_name.rpartition(".")
            for path in self._paths_by_module_name.get(module.rpartition(".")[2], ()):
                if _get_module_name(path).removeprefix("src.") == module.removeprefix("src."):
                    names_by_path[path].add(name)
                    break
        return names_by_path

    def _get_definitions(self, path: str) -> dict[str, str]:
        if path not in self._definitions:
            source = self._load_python(path)
            definitions = [node for node in (source.tree.body if source else []) if isinstance(node, DEFINITIONS)]
            self._definitions[path] = {node.name: "\n".join(_format_signature(node)) for node in definitions}
        return self._definitions[path]


def _get_module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _format_signature(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, indent: str = "") -> Iterator[str]:
    summary = (ast.get_docstring(node) or "").partition("\n")[0]
    comment = f"  # {summary}" if summary else ""
    if isinstance(node, ast.ClassDef):
        yield f"class {node.name}({', '.join(map(ast.unparse, node.bases))}):{comment}"
        for method in node.body:
            if isinstance(method, FUNCTIONS) and (method.name == "__init__" or not method.name.startswith("_")):
                yield from _format_signature(method, "    ")
    else:
        keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        yield f"{indent}{keyword} {node.name}({ast.unparse(node.args)}){returns}{comment}"
