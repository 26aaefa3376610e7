"""What the manifests of Python projects declare. They are parsed, and never run."""

import ast
import posixpath
import re
from collections import defaultdict, deque
from typing import Any, NamedTuple
lazy import configparser
lazy import tomllib

from msgspec import Struct

from ...errors import NotCheckedError
from ...sources.base import Source
from ...sources.python import Python, get_string_value
from ..index import Index, fact
from . import setup_script
from .yaml_nodes import get_mapping, get_node_line, get_scalar, get_sequence, parse_yaml

# ENVIRONMENT is a list that also has indirect or non-Python packages, such as a compiled or a conda one.
RUNTIME, EXTRA, DEVELOPMENT, ENVIRONMENT = "runtime", "extra", "development", "environment"

_DEVELOPMENT_EXTRA = r"(.*[-_])?(dev(el\w*)?|test(s|ing)?|lint(ing)?|docs?|typing|mypy|ci|coverage|qa)([-_].*)?"
_REQUIREMENTS_FILE = re.compile(r"(^|[/_.-])(requirements|reqs|deps|dependencies)([\w.-]*|/[^/]+)\.(txt|in|pip)$")
_MAIN_REQUIREMENTS_FILE = re.compile(r"(^|/)requirements([-_/](base|common|main|prod\w*))?\.\w+$")
_CONDA_FILE = re.compile(r"([\w.-]*[-_.])?(environment|conda)([-_.][\w.-]*)?\.ya?ml")
_SCRIPT_METADATA = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.MULTILINE)  # PEP 723


class Requirement(NamedTuple):
    name: str  # canonical
    line: int
    group: str
    suffix: str  # the extras, version specifiers and marker


class EntryPoint(NamedTuple):
    line: int
    name: str
    target: str  # `module:attribute`
    is_program: bool


class Manifest(Struct, array_like=True):
    name: str = ""
    packaged: bool = False  # whether it describes a project, and is not only a list of requirements
    is_installable: bool = False  # whether the project is built as a distribution
    is_script: bool = False  # whether it is the inline metadata of a script
    needs: list[Requirement] = []
    includes: list[str] = []  # the paths of requirements files whose entries are its own
    opaque: bool = False  # whether some requirements are computed
    extras: list[str] = []  # has `*` if some are computed
    entry_points: list[EntryPoint] = []
    python: str = ""  # `requires-python`
    files: list[tuple[int, str]] = []  # the line and path of each file that the build reads

    @property
    def has_runtime_requirements(self) -> bool:
        return bool(self.includes) or any(requirement.group == RUNTIME for requirement in self.needs)


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_manifest(source: Source) -> bool:
    names = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile", "pixi.toml")
    return source.name in names or bool(_REQUIREMENTS_FILE.search(source.path) or _CONDA_FILE.fullmatch(source.name))


@fact(Source, roles="main test example fixture excluded")
def manifest(source: Source) -> Manifest | None:
    metadata = _SCRIPT_METADATA.search(source.text) if source.language == "python" and source.has("# ///") else None
    if not metadata and not is_manifest(source):
        return None
    parser = _ManifestParser(source)
    try:
        if metadata:
            parser.parse_script_metadata(metadata[1])
        elif isinstance(source, Python):
            parser.parse_setup_script(source)
        elif source.name == "setup.cfg":
            parser.parse_setup_config()
        elif source.language == "toml" or source.name == "Pipfile":
            parser.parse_toml()
        elif source.language == "yaml":
            parser.parse_conda_environment()
        else:
            parser.parse_requirements_file()
    except ValueError, NotCheckedError, configparser.Error:  # another pass reports the syntax error
        return Manifest(packaged=True, is_script=bool(metadata), opaque=True)
    return parser.manifest


def manifests(index: Index) -> dict[str, Manifest]:
    return {path: declared for path, declared in index.facts(manifest).items() if declared}


class _ManifestParser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.manifest = Manifest()
        self._token_lines: dict[str, deque[int]] = defaultdict(deque)
        for pattern in (r'"([^"\n]*)"', r"'([^'\n]*)'", r"^[ \t]*([\w.-]+)"):
            for line, token in source.matches(pattern):
                self._token_lines[token[1]].append(line)

    def _take_line(self, *tokens: str) -> int:
        """Return the next line that has one of `tokens` as a string or key. TOML and INI parsers give no positions."""
        for token in tokens:
            lines = self._token_lines[token]
            if lines:
                return lines.popleft() if len(lines) > 1 else lines[0]
        return self.source.get_line_number(max(self.source.text.find(tokens[0]), 0))

    def _add_requirement(self, text: str, group: str, line: int = 0) -> None:
        match = re.fullmatch(r"([A-Za-z0-9][\w.-]*)\s*((?:[\[<>=!~;@(^].*)?)", re.split(r"\s#|\s--", text)[0].strip())
        if match:
            line = line or self._take_line(text, match[1])
            self.manifest.needs.append(Requirement(canonical(match[1]), line, group, match[2]))

    def _add_requirements(self, texts: object, group: str) -> None:
        for text in _get_strings(texts):
            self._add_requirement(text, group)

    def _add_extra(self, name: str) -> str:
        """Record the extra `name`, and return the group of its requirements."""
        if name.startswith(":"):  # an environment marker
            return RUNTIME
        self.manifest.extras.append(canonical(name.partition(":")[0]))
        return DEVELOPMENT if re.fullmatch(_DEVELOPMENT_EXTRA, name) else EXTRA

    def _add_entry_points(self, text: str, group_name: str, first_line: int = 0) -> None:
        for offset, entry in enumerate(text.split("\n")):
            if match := re.fullmatch(r"\s*([\w.-]+)\s*=\s*([\w.]+(?::[\w.]+)?)\s*(\[.*)?", entry):
                line = first_line + offset if first_line else self._take_line(match[2])
                self.manifest.entry_points.append(EntryPoint(line, match[1], match[2], group_name.endswith("scripts")))

    def _resolve_path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.source.path), name.strip()))

    def _add_files(self, names: list[str]) -> None:
        self.manifest.files += [(self._take_line(name.strip()), self._resolve_path(name)) for name in names]

    def _add_pip_line(self, text: str, group: str, line: int) -> None:
        text = re.sub(r"(^|\s)#.*|\\$", "", text[:2000]).strip()
        if include := re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+)", text):
            self.manifest.includes.append(self._resolve_path(include[1]))
        elif location := re.match(r"(?:-e\s*|--editable[ =]+|(?=[\w+]+://|\.+/))(\S+)", text):
            egg = re.search(r"[#&]egg=([\w.-]+)", text)
            last_segment = re.split(r"\.git|[@#\[]|-\d", location[1].rstrip("/").rpartition("/")[2])[0]
            self._add_requirement(egg[1] if egg else last_segment, ENVIRONMENT, line)
        else:
            self._add_requirement(text, group, line)

    def parse_requirements_file(self) -> None:
        group = RUNTIME if _MAIN_REQUIREMENTS_FILE.search(self.source.path) else DEVELOPMENT
        if group == RUNTIME and self.source.has("# via", "--hash="):
            group = ENVIRONMENT
        for line, text in enumerate(self.source.lines, 1):
            self._add_pip_line(text, group, line)

    def parse_conda_environment(self) -> None:
        for node in get_sequence(get_mapping(parse_yaml(self.source.text)).get("dependencies")):
            name = re.split(r"[^\w.-]", get_scalar(node).rpartition("::")[2])[0]
            self.manifest.opaque |= name == "anaconda"  # a metapackage
            self._add_requirement(name, ENVIRONMENT, get_node_line(node))
            for entry in get_sequence(get_mapping(node).get("pip")):
                self._add_pip_line(get_scalar(entry), ENVIRONMENT, get_node_line(entry))

    def parse_script_metadata(self, comment: str) -> None:
        data = tomllib.loads(re.sub(r"(?m)^# ?", "", comment))
        self.manifest = Manifest(is_script=True, python=str(data.get("requires-python", "")))
        self._add_requirements(data.get("dependencies"), RUNTIME)

    def parse_toml(self) -> None:
        data = tomllib.loads(self.source.text)
        project, tool = _get_table(data, "project"), _get_table(data, "tool")
        poetry = _get_table(tool, "poetry")
        self.manifest.name = canonical(str(project.get("name") or poetry.get("name") or ""))
        self.manifest.packaged = bool(project or poetry)
        is_package = poetry.get("package-mode", _get_table(tool, "uv").get("package", "build-system" in data))
        self.manifest.is_installable = bool(is_package)
        self.manifest.python = str(project.get("requires-python", ""))
        self._add_requirements(project.get("dependencies"), RUNTIME)
        for name, texts in _get_table(project, "optional-dependencies").items():
            self._add_requirements(texts, self._add_extra(name))
        self._add_requirements(_get_table(tool, "uv").get("dev-dependencies"), DEVELOPMENT)
        for table in (_get_table(data, "dependency-groups"), _get_table(tool, "pdm", "dev-dependencies")):
            for texts in table.values():
                self._add_requirements(texts, DEVELOPMENT)
        self._parse_dynamic_fields(_get_strings(project.get("dynamic")), tool)
        self._parse_dependency_tables(data)
        scripts = [_get_table(project, "scripts"), _get_table(project, "gui-scripts"), _get_table(poetry, "scripts")]
        plugins = _get_table(project, "entry-points") | _get_table(poetry, "plugins")
        for group_name, entries in [*(("scripts", table) for table in scripts), *plugins.items()]:
            for name, target in _get_table(entries).items():
                self._add_entry_points(f"{name} = {target}", group_name)
        for value in (project.get("readme"), poetry.get("readme"), _get_table(project, "license")):
            self._add_files(_get_strings(value.get("file") if isinstance(value, dict) else value))

    def _parse_dynamic_fields(self, fields: list[str], tool: dict[str, Any]) -> None:
        if "optional-dependencies" in fields:
            self.manifest.extras.append("*")
        if "dependencies" in fields and not _get_table(tool, "poetry", "dependencies"):
            hook = _get_table(tool, "hatch", "metadata", "hooks", "requirements_txt")
            names = _get_table(tool, "setuptools", "dynamic", "dependencies").get("file") or hook.get("files")
            self.manifest.includes += map(self._resolve_path, _get_strings(names))
            self.manifest.opaque = not names

    def _parse_dependency_tables(self, data: dict[str, Any]) -> None:
        """Parse the tables of Poetry, Pipenv and pixi, whose keys are the names of distributions."""
        poetry = _get_table(data, "tool", "poetry")
        pixi = data if self.source.name == "pixi.toml" else _get_table(data, "tool", "pixi")
        tables = [(_get_table(poetry, "dependencies"), RUNTIME), (_get_table(data, "packages"), RUNTIME)]
        tables += [(_get_table(poetry, "dev-dependencies"), DEVELOPMENT)]
        tables += [(_get_table(data, "dev-packages"), DEVELOPMENT)]
        tables += [(_get_table(group, "dependencies"), DEVELOPMENT) for group in _get_table(poetry, "group").values()]
        for feature in (pixi, *_get_table(pixi, "feature").values()):
            for target in (feature, *_get_table(feature, "target").values()):
                tables += [(_get_table(target, key), ENVIRONMENT) for key in ("dependencies", "pypi-dependencies")]
        for table, group in tables:
            for name, constraint in table.items():
                extras = ",".join(_get_strings(_get_table(constraint).get("extras")))
                if name != "python":
                    text = f"{name}[{extras}]" if extras else name
                    self._add_requirement(text, EXTRA if _get_table(constraint).get("optional") else group)
        self.manifest.extras += map(canonical, _get_table(poetry, "extras"))

    def parse_setup_config(self) -> None:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(self.source.text)
        data = {name: dict(section) for name, section in parser.items()}
        metadata, options = _get_table(data, "metadata"), _get_table(data, "options")
        required = options.get("install_requires", "")
        self.manifest.name = canonical(metadata.get("name", ""))
        self.manifest.packaged = self.manifest.is_installable = bool(self.manifest.name or required)
        self.manifest.python = options.get("python_requires", "")
        self.manifest.opaque = "pbr" in data or "files" in data
        self.manifest.includes += map(self._resolve_path, _parse_file_directive(required))
        self._add_files(_parse_file_directive(metadata.get("long_description", "")))
        self._add_requirements(required.split("\n"), RUNTIME)
        self._add_requirements(options.get("tests_require", "").split("\n"), DEVELOPMENT)
        for name, texts in _get_table(data, "options.extras_require").items():
            self._add_requirements(texts.split("\n"), self._add_extra(name))
        for group_name, texts in _get_table(data, "options.entry_points").items():
            self._add_entry_points(texts, group_name)

    def parse_setup_script(self, source: Python) -> None:
        for call in source.find_calls_by_name("setup"):
            self.manifest.packaged = self.manifest.is_installable = True
            for keyword in call.keywords:
                arguments = [(keyword.arg, keyword.value)] if keyword.arg else []
                for name, value in arguments or setup_script.iter_entries(source, keyword.value):
                    self._parse_setup_argument(source, name, value)

    def _include_computed_requirements(self, source: Python) -> None:
        """Include the main requirements file if `source` names it. Otherwise the requirements are unknown."""
        strings = {get_string_value(node) or "" for node in source.nodes(ast.Constant)}
        names = sorted(filter(_MAIN_REQUIREMENTS_FILE.search, strings))
        self.manifest.includes += map(self._resolve_path, names)
        self.manifest.opaque |= not names

    def _parse_setup_argument(self, source: Python, name: str, value: ast.expr) -> None:
        def list_literals(collection: ast.expr) -> list[tuple[int, str]]:
            elements = setup_script.iter_elements(source, collection)
            return [(element.lineno, get_string_value(element) or "") for element in elements]

        if name in ("*", "pbr"):
            self.manifest.opaque = True
        elif name == "name":
            self.manifest.name = canonical(next((text for _, text in list_literals(value)), ""))
        elif name == "python_requires":
            self.manifest.python = next((text for _, text in list_literals(value)), "")
        elif name in ("install_requires", "tests_require"):
            for line, text in list_literals(value):
                if name == "install_requires" and not text:
                    self._include_computed_requirements(source)
                for offset, entry in enumerate(text.split("\n")):
                    self._add_requirement(entry, RUNTIME if name == "install_requires" else DEVELOPMENT, line + offset)
        elif name in ("extras_require", "entry_points"):
            for key, entries in setup_script.iter_entries(source, value):
                group = self._add_extra(key) if name == "extras_require" else ""
                for line, text in list_literals(entries):
                    if group:
                        self._add_requirement(text, group, line)
                    else:
                        self._add_entry_points(text, key, line)


def _get_table(data: object, *keys: str) -> dict[str, Any]:
    """Return the table at the path `keys` in `data`, or an empty one."""
    if not isinstance(data, dict):
        return {}
    return _get_table(data.get(keys[0]), *keys[1:]) if keys else data


def _get_strings(value: object) -> list[str]:
    """Return the strings in `value`, which is a list or one string."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _parse_file_directive(value: str) -> list[str]:
    return value.removeprefix("file:").split(",") if value.startswith("file:") else []
