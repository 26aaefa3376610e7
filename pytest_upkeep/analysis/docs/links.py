"""Resolving links to the files of the repository, by the conventions of GitHub and of site generators."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from ...sources.base import Source
from ...sources.doc import Doc
from ...sources.markup import Link
from ..index import Index, fact
from ..project.manifests import canonical, manifests
from .path_references import find_similar_paths, path_exists
from .sites import Site, find_site

_PAGE_SUFFIXES = (".rst", ".md", ".mdx", ".txt", ".ipynb", ".markdown", ".qmd")
_EXTERNAL_TARGET = r"[\w+.-]+:|//|www\.|[\w-]+\.(com|org|io|net)(/|$)"
_TEMPLATE_TARGET = r"\(|.*[{}$*<>|%@\\]|.*\.\.\."
_HOSTED_FILE_URL = (
    r"://(?:github\.com|gitlab\.com|raw\.githubusercontent\.com)/([\w.-]+/[\w.-]+)/(?:(?:-/)?(?:blob|tree|raw)/)?"
    r"(?:master|main|HEAD)/((?>(?:[\w./+-]|%20)+)(?:#[\w-]+)?)(?![{$*%\\]|<[a-z])"
)


class ResolvedLink(NamedTuple):
    page: str
    link: Link
    path: str  # the target file, or where it should be
    exists: bool
    is_route: bool = False  # whether a site's build or server could provide the target without such a file
    is_hosted: bool = False  # whether the link is an absolute URL


class Anchors(NamedTuple):
    github: list[str]
    other_renderers: list[str]


@fact(Doc)
def local_links(page: Doc) -> list[Link]:
    """The links that have no URL scheme and no template syntax."""
    if re.search(r"(?i)(issue|request)_template|[._-]template\.\w+$", page.path):  # rendered at another path
        return []
    pattern = f"{_EXTERNAL_TARGET}|{_TEMPLATE_TARGET}"
    return [link for link in page.links if link.target and not re.match(pattern, link.target)]


@fact(Doc, roles="main excluded")
def page_anchors(page: Doc) -> Anchors | None:
    """The anchors of a Markdown page, unless a site generator adds text to it."""
    if page.is_assembled or page.language != "markdown" or "\n{{" in page.prose:  # a macro may expand to headings
        return None
    return Anchors(["", "top", "readme", *sorted(page.github_anchors)], sorted(page.anchors - page.github_anchors))


@fact(Source)
def hosted_links(source: Source) -> list[tuple[int, str, str]]:
    """The line, the repository and the path of each URL of a file on a default branch at GitHub or GitLab."""
    if source.language == "translation" or not source.has("://"):
        return []
    urls = source.matches(_HOSTED_FILE_URL)
    return [(line, url[1].lower(), unquote(url[2]).rstrip("./")) for line, url in urls if "XX" not in url[2]]


def resolve_links(index: Index) -> list[ResolvedLink]:
    return [*_resolve_local_links(index), *_resolve_hosted_links(index)]


def _resolve_local_links(index: Index) -> Iterator[ResolvedLink]:
    for page, links in index.facts(local_links).items():
        site = find_site(index, page)
        for link in links:
            target = re.split("[#?]", link.target)[0]
            if link.kind == "label":
                continue
            if not target:
                yield ResolvedLink(page, link, page, exists=True)
                continue
            candidates = _list_candidate_paths(page, target, link.kind, site)
            if site and site.resolves_file_names and "/" not in target:
                candidates += [path for path in find_similar_paths(index, target) if path.endswith(f"/{target}")]
            existing_path = next((path for path in candidates if path_exists(index, path)), "")
            if existing_path:
                yield ResolvedLink(page, link, existing_path, exists=True)
            elif not candidates[0].startswith("..") and not _is_placeholder(index, page, target):
                is_route = _is_route(index, page, link, candidates[0], site)
                yield ResolvedLink(page, link, candidates[0], exists=False, is_route=is_route)


def _join_paths(directory: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(directory, target.lstrip("/")))


def _list_candidate_paths(page: str, target: str, kind: str, site: Site | None) -> list[str]:
    """Return the paths that would satisfy the link, starting with the conventional one."""
    root = site.root if site else ""
    is_absolute = target.startswith("/")
    root_directories = ["", root] if kind == "url" else [root, ""]
    directories = root_directories if is_absolute else [posixpath.dirname(page)]
    if kind != "url":  # the paths in an included file are relative to the page that includes it
        paths = [_join_paths(directory, target) for directory in (*directories, root)]
        return paths if kind == "file" else [*(paths[0] + suffix for suffix in _PAGE_SUFFIXES), paths[0]]
    if site and is_absolute:
        directories += [f"{root}{name}" for name in ("docs", "static", "public")]
    elif site:
        if not target.endswith(_PAGE_SUFFIXES):  # `page.md` is served as `page/`
            directories.append(posixpath.splitext(page)[0])
        if site.generator == "docusaurus" and not target.startswith(("./", "../")):
            content_root = re.match(r"versioned_docs/[^/]+|i18n/[^/]+/[^/]+/[^/]+|[^/]+", page.removeprefix(root))
            directories += [root + content_root[0], root] if content_root else []
    paths = [_join_paths(directory, target) for directory in directories]
    if site and not is_absolute:  # a translation falls back to the default language's files
        paths += _list_fallback_paths(paths[0], site)
    stems = [path.removesuffix(".html") for path in paths if site or path.endswith(".html")]
    return [*paths, *(stem + suffix for stem in stems for suffix in _PAGE_SUFFIXES)]


def _list_fallback_paths(path: str, site: Site) -> list[str]:
    """Return the equivalents of `path` in the default language of a translated site."""
    if site.generator == "docusaurus":
        return [re.sub(r"i18n/[^/]+/[^/]+/current/", "docs/", path)]
    stem, suffix = posixpath.splitext(path)
    return [re.sub(r"(?<=/)[a-z]{2}(?:[-_]\w{2,4})?/", "en/", path, count=1), f"{stem}.en{suffix}"]


def _is_placeholder(index: Index, page: str, target: str) -> bool:
    """Return whether `target` starts with an upper-case token that is no directory, or that code substitutes."""
    token, slash, _ = target.partition("/")
    if not re.fullmatch(r"_*[A-Z][A-Z\d_]{2,}", token):
        return False
    if slash:
        return _join_paths(posixpath.dirname(page), token) not in index.directories
    return ("_" in token or token == "URL") and bool(index.mentions(token, "code"))


def _is_route(index: Index, page: str, link: Link, path: str, site: Site | None) -> bool:
    suffix = posixpath.splitext(path)[1]
    has_directory = path_exists(index, posixpath.dirname(path) or ".")
    if link.kind == "page":  # Sphinx generates some pages, and looks for others in other projects
        is_generated = re.search(r"^self$|index$|^search$|api|generated|auto|modules", link.target)
        return not site or site.generator != "sphinx" or not has_directory or bool(is_generated)
    if link.kind == "file":
        return not has_directory
    if site and site.generator == "mkdocs" and not path.endswith(".md"):  # a theme's files are copied into the site
        site_path = path.removeprefix(site.root)
        if any("theme" in similar and similar.endswith(f"/{site_path}") for similar in find_similar_paths(index, path)):
            return True
    if link.target.startswith("/"):
        return bool(site) or suffix != ".md"
    if site and page.endswith(".rst"):
        return True
    is_file_name = bool(re.fullmatch(r"\.[a-z\d]{1,5}", suffix)) and suffix not in (".html", ".htm")
    if site and site.generator == "sphinx" and suffix not in (*_PAGE_SUFFIXES, ".png", ".svg", ".jpg", ".gif"):
        return True  # MyST also resolves labels and Python objects
    return not is_file_name and (bool(site) or not re.match(r"(?i)readme|contributing", posixpath.basename(page)))


def _resolve_hosted_links(index: Index) -> Iterator[ResolvedLink]:
    """Yield the URLs into this repository: one that has the project's name, or whose paths mostly exist here."""
    links_by_repository = defaultdict(list)
    for page, urls in index.facts(hosted_links).items():
        for line, repository, target in urls:
            path = posixpath.normpath(target.partition("#")[0])
            link = ResolvedLink(page, Link(line, target), path, path_exists(index, path), is_hosted=True)
            links_by_repository[repository].append(link)
    project_names = {manifest.name for path, manifest in index.compute_once(manifests).items() if "/" not in path}
    owner_counts = Counter(repository.partition("/")[2] for repository in links_by_repository)
    for repository, links in links_by_repository.items():
        existing_paths = {link.path for link in links if link.exists}
        missing_paths = {link.path for link in links if not link.exists}
        distinctive_paths = [path for path in existing_paths if "/" in path and not path.startswith(".")]
        name = repository.partition("/")[2]
        is_fork = not existing_paths and owner_counts[name] > 1
        if (canonical(name) in project_names and not is_fork) or len(distinctive_paths) > max(2, len(missing_paths)):
            yield from links


@fact(Doc, roles="main")
def undefined_references(page: Doc) -> list[tuple[int, str]]:
    """The line and the name of each reference-style link whose name the page does not define."""
    if not page.has("][" if page.language == "markdown" else "`_") or page.is_assembled or page.has(".. auto"):
        return []
    if page.language == "markdown":
        matches = page.said(r"\[(?<![\w\]\\)]\[)([^\[\]\n]{2,100})\]\[([A-Za-z][\w -]{1,100}|)\](?![(\[])")
    else:
        matches = page.said(r"`(?<![\w`]`)([^`<>\s][^`<>]{0,100})`_(?![\w`])()")
    references = []
    for line, match in matches:
        name = " ".join((match[2] or match[1]).lower().split())
        is_key_or_object = re.search(r"^(tab|enter|esc|space|ctrl|shift|alt)$|\w[._]\w", name)
        if "\0" not in match[0] and name not in page.references and not is_key_or_object:
            references.append((line, name))
    return references


@fact(Source, roles="main")
def sphinx_labels(source: Source) -> list[str]:
    """The names that `:ref:` may use. Docstrings can define labels too."""
    if isinstance(source, Doc):
        return [name.lower() for name in (*source.labels, *(heading.title for heading in source.headings))]
    return [name.lower() for name in re.findall(r"\.\. _([\w .-]{1,100}):", source.text)]
