"""The Python projects in a repository: what each one declares, and what its files import from outside it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...sources import file_types
from ..index import Index
from .dependency_usage import UNCONDITIONAL, Import, imports, locked_dependencies, referenced_names
from .distributions import FAMILIAR, get_module_names, provides
from .manifests import DEVELOPMENT, EXTRA, RUNTIME, Manifest, Requirement, manifests

_SOURCE_DIRECTORIES = ("src", "lib")


class ImportSite(NamedTuple):
    path: str
    line: int
    condition: int
    is_shipped: bool  # whether users install or run the file
    is_core: bool  # whether ordinary use of the project loads the file


@dataclass(eq=False)
class Project:
    root: str  # a directory, empty for the repository's; or the path of a script with inline metadata
    manifests: dict[str, Manifest] = field(default_factory=dict)
    requirements: list[tuple[str, Requirement]] = field(default_factory=list)  # with the path of the manifest
    has_unknown_requirements: bool = False
    files: list[str] = field(default_factory=list)
    shipped_files: set[str] = field(default_factory=set)
    sites: dict[str, list[ImportSite]] = field(default_factory=lambda: defaultdict(list))  # by top-level module
    local_modules: set[str] = field(default_factory=set)  # those that it imports from itself
    siblings: dict[str, str] = field(default_factory=dict)  # the name of another project, by the module it provides

    @property
    def name(self) -> str:
        return next((manifest.name for manifest in self.manifests.values() if manifest.name), "")

    @property
    def python(self) -> str:
        return next((manifest.python for manifest in self.manifests.values() if manifest.python), "")

    @property
    def is_installable(self) -> bool:
        return any(manifest.is_installable for manifest in self.manifests.values())

    @property
    def main_manifest(self) -> str:
        paths = (path for path, requirement in self.requirements if requirement.group == RUNTIME)
        return next(paths, next(iter(self.manifests)))

    def find_providers(self, module: str) -> list[Requirement]:
        """Return the requirements that may provide `module`."""
        sibling = self.siblings.get(module)
        return [
            requirement
            for _, requirement in self.requirements
            if requirement.name == sibling or provides(requirement.name, module)
        ]


def find_projects(index: Index) -> list[Project]:
    """Return the projects whose manifests are not part of tests or examples."""
    projects = _group_manifests(index)
    if not projects:
        return []
    locations = _locate_modules(index)
    file_imports = index.facts(imports)
    for path in file_imports:
        if owner := _find_owner(projects, path):
            owner.files.append(path)
    selected = [project for project in projects.values() if _is_selected(index, project)]
    for project in selected:
        _collect_requirements(index, project)
        project.shipped_files = _select_shipped_files(index, project)
        entry_files, loaded_files = _find_core_files(project, file_imports)
        for path in project.files:
            for line, dotted_name, _, condition in file_imports[path]:
                module = dotted_name.partition(".")[0]
                if not module or _resolve_in_repository(index, projects, project, path, locations.get(module, [])):
                    project.local_modules.add(module)
                    continue
                # A module that is named after a library, and that nothing imports, is an optional integration.
                is_core = path in loaded_files or (path in entry_files and module.lower() not in path.lower())
                project.sites[module].append(ImportSite(path, line, condition, path in project.shipped_files, is_core))
    return selected


def get_installed_distributions(index: Index, project: Project) -> set[str]:
    """Return the requirements that users of `project` get, with theirs from lock files and sibling projects."""
    graph = index.compute_once(_build_dependency_graph)
    pending = [requirement.name for _, requirement in project.requirements if requirement.group != DEVELOPMENT]
    installed = set()
    while pending:
        name = pending.pop()
        if name not in installed:
            installed.add(name)
            pending += graph.get(name, ())
    return installed


def get_referenced_names(index: Index, project: Project) -> set[str]:
    """Return the words in the strings, settings and commands of `project` and of the directories above it."""
    directories = set(_iter_ancestors(project.root))
    return {
        name
        for path, names in index.facts(referenced_names).items()
        if path.startswith(project.root) or posixpath.dirname(path) in directories
        for name in names.split()
    }


def _build_dependency_graph(index: Index) -> dict[str, list[str]]:
    graph = {name: names for lock in index.facts(locked_dependencies).values() for name, names in lock.items()}
    for project in index.compute_once(find_projects):
        graph[project.name] = [entry.name for _, entry in project.requirements if entry.group == RUNTIME]
    return graph


def _iter_ancestors(path: str) -> Iterator[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path


def _find_owner(projects: dict[str, Project], path: str) -> Project | None:
    return next((projects[root] for root in (path, *_iter_ancestors(path)) if root in projects), None)


def _is_selected(index: Index, project: Project) -> bool:
    is_script = project.root in project.manifests
    roles = ("main", "example", "test") if is_script else ("main",)
    is_example = file_types.detect_role(f"{project.root}/main.py", "python") != "main"
    return any(index.get_role(path) in roles for path in project.manifests) and (is_script or not is_example)


def _group_manifests(index: Index) -> dict[str, Project]:
    """Return the projects by root. A bare list of requirements belongs to the project around it, if there is one."""
    projects: dict[str, Project] = {}
    declared = index.compute_once(manifests)
    for path in sorted(declared, key=lambda path: (not declared[path].packaged, path.count("/"))):
        manifest = declared[path]
        if not (manifest.packaged or manifest.is_script or manifest.needs or manifest.includes):
            continue
        root = path if manifest.is_script else posixpath.dirname(path).removesuffix("requirements").rstrip("/")
        owner = None if manifest.packaged or manifest.is_script else _find_owner(projects, path)
        (owner or projects.setdefault(root, Project(root))).manifests[path] = manifest
    return projects


def _collect_requirements(index: Index, project: Project) -> None:
    declared = index.compute_once(manifests)
    packaged = [manifest for manifest in project.manifests.values() if manifest.packaged or manifest.is_script]
    # setup.py or setup.cfg may supply the dependencies that pyproject.toml declares as dynamic.
    is_static = any(not manifest.opaque and manifest.has_runtime_requirements for manifest in packaged)
    is_static = is_static or not any(manifest.opaque for manifest in packaged)
    project.has_unknown_requirements = not is_static
    has_metadata = project.is_installable and is_static  # then an installation ignores the other files
    pending = [(path, RUNTIME if manifest.packaged else "") for path, manifest in project.manifests.items()][::-1]
    visited = set()
    while pending:
        path, inherited_group = pending.pop()
        if path in visited:
            continue
        visited.add(path)
        manifest = declared.get(path, Manifest(opaque=True))
        project.has_unknown_requirements |= manifest.opaque and not manifest.packaged
        pending += [(include, inherited_group) for include in manifest.includes]
        is_nested = posixpath.dirname(path).removesuffix("requirements").rstrip("/") != project.root
        for requirement in manifest.needs:
            group = requirement.group
            if not manifest.packaged and not manifest.is_script:
                if inherited_group:
                    group = RUNTIME if group == DEVELOPMENT else group
                elif has_metadata:
                    group = DEVELOPMENT
                elif is_nested:
                    group = EXTRA
            project.requirements.append((path, requirement._replace(group=group)))


def _get_module_parts(project: Project, path: str) -> list[str]:
    """Return the components of the dotted name of `path`, with `__init__` last for a package."""
    parts = path.removeprefix(project.root).lstrip("/").removesuffix(".py").split("/")
    return parts[1:] if len(parts) > 1 and parts[0] in _SOURCE_DIRECTORIES else parts


def _list_entry_modules(project: Project) -> list[str]:
    return [point.target.partition(":")[0] for entry in project.manifests.values() for point in entry.entry_points]


def _select_shipped_files(index: Index, project: Project) -> set[str]:
    if project.root in project.manifests:
        return set(project.files)
    top_levels = {path: _get_module_parts(project, path)[0] for path in project.files}
    names = {module.partition(".")[0] for module in _list_entry_modules(project)}
    names |= {name for name in top_levels.values() if name.lower() in get_module_names(project.name)}
    packages = {path for path in project.files if top_levels[path] in names}
    main_files = {path for path in project.files if index.get_role(path) == "main"}
    if project.is_installable and packages:
        prefixes = tuple(names)
        return {path for path in main_files if top_levels[path].startswith(prefixes)} or packages
    shipped = {path for path in main_files if not file_types.is_auxiliary(path.removeprefix(project.root).lstrip("/"))}
    if shipped or not project.is_installable:
        return shipped
    # The distribution is a test suite, in packages with names of their own.
    return {path for path in project.files if top_levels[path].endswith("_tests")}


def _find_core_files(project: Project, file_imports: dict[str, list[Import]]) -> tuple[set[str], set[str]]:
    """Return the shipped files in the top two levels, and the files that those or an entry point always load."""
    parts_by_path = {path: _get_module_parts(project, path) for path in project.shipped_files}
    paths = {".".join(parts).removesuffix(".__init__"): path for path, parts in parts_by_path.items()}
    entry_files = {path for path, parts in parts_by_path.items() if len(parts) <= 2}
    loaded_files = {path for path in entry_files if path.endswith(("__init__.py", "__main__.py"))}
    loaded_files |= {paths[module] for module in _list_entry_modules(project) if module in paths}
    pending = list(entry_files | loaded_files)
    while pending:
        path = pending.pop()
        for _, module, names, condition in file_imports[path]:
            relative_name = module.lstrip(".")
            level = len(module) - len(relative_name)
            parts = [*(parts_by_path[path][:-level] if level else ()), *filter(None, relative_name.split("."))]
            targets = [*(parts[: end + 1] for end in range(len(parts))), *([*parts, name] for name in names)]
            for target in targets if condition == UNCONDITIONAL else ():
                target_path = paths.get(".".join(target))
                if target_path and target_path not in loaded_files:
                    loaded_files.add(target_path)
                    pending.append(target_path)
    return entry_files, loaded_files


def _locate_modules(index: Index) -> dict[str, list[str]]:
    """Return the paths of the modules, and of the directories with modules in them, by name."""
    paths = {path for path in index.paths if path.endswith((".py", ".pyi", ".pyx", ".c", ".cpp", ".proto"))}
    paths.update([directory for path in paths for directory in _iter_ancestors(path) if directory])
    locations = defaultdict(list)
    for path in sorted(paths):
        name = posixpath.basename(path).partition(".")[0]
        locations[f"{name}_pb2" if path.endswith(".proto") else name].append(path)
    return locations


def _resolve_in_repository(
    index: Index, projects: dict[str, Project], project: Project, importer: str, locations: list[str]
) -> bool:
    """Return whether `importer` may import one of `locations` without a requirement. Record a sibling project's."""
    is_local = False
    sibling = None
    for location in locations:
        directory, _, filename = location.rpartition("/")
        module = filename.partition(".")[0]
        parent, _, directory_name = directory.rpartition("/")
        search_root = parent if directory_name in _SOURCE_DIRECTORIES else directory
        is_on_path = not search_root or importer.startswith(f"{search_root}/")
        is_regular = filename.endswith(".py") or f"{location}/__init__.py" in index.paths
        is_top_level = directory != search_root or f"{directory}/__init__.py" not in index.paths
        if is_on_path and is_regular and is_top_level:
            return True
        owner = projects.get(search_root)
        if owner and owner is not project and owner.name and (is_regular or directory != search_root):
            sibling = (module, owner.name)
        elif module.lower() not in FAMILIAR:  # `sys.path` may be extended in ways that are not visible
            is_local = is_local or _find_owner(projects, location) is project or location not in projects
    if sibling and not is_local:
        project.siblings[sibling[0]] = sibling[1]
    return is_local
