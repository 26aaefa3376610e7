"""Links and paths whose target does not exist."""

import posixpath
import re

from pytest_upkeep.analysis.docs import links, sites
from pytest_upkeep.analysis.docs.path_references import find_missing_paths, find_similar_paths
from pytest_upkeep.api import Doc, Hit, Hits, Index, suggest_close_match
from pytest_upkeep.sources.file_types import CODE_LANGUAGES, is_historical_document

from .definition import PASS

MAX_SUGGESTION_CANDIDATES = 500

_CONTRIBUTOR_PAGE = r"(?i)contribut|develop|hacking|releas|agents"
_GENERATED_FRAGMENT = r"l\d|fn|[/!:]|__"  # a line, a footnote, a client-side route, a text fragment or a tab


@PASS.rule(
    Index,
    name="dead-link",
    count_sites=lambda index: len(index.compute_once(links.resolve_links)),
    why="A reader who follows the link gets an error page.",
    remedy="Link to the file's current path, or remove the link.",
    bad={"README.md": "See the [guide](docs/guide.md).\n", "docs/manual.md": "# Manual\n"},
    good={"README.md": "See the [guide](docs/manual.md).\n", "docs/manual.md": "# Manual\n"},
)
def check_dead_link(index: Index) -> Hits:
    """The target of a link, an image or an include is neither in the repository nor ignored by git.

    Targets are resolved as GitHub, MkDocs, Docusaurus and Sphinx do. One that a site could generate is a note,
    and only if a file with that name exists elsewhere.
    """
    resolved_links = index.compute_once(links.resolve_links)
    dead_links = [link for link in resolved_links if not link.exists and not link.path.startswith(("..", "/"))]
    ignored_paths = index.find_ignored({link.path for link in dead_links})
    for page, link, path, _, is_route, is_hosted in dead_links:
        similar_paths = find_similar_paths(index, path)
        if path in ignored_paths or (is_route and not similar_paths):
            continue
        hint = f" There is {similar_paths[0]}." if len(similar_paths) == 1 else ""
        hit = Hit(link.line, f"The link leads to {path}, which does not exist.{hint}", page, key=path, cause=path)
        has_directory = posixpath.dirname(path) in index.directories or "/" not in path
        if is_route:
            yield hit._replace(category="note")
        elif is_historical_document(page) and (is_hosted or not has_directory):
            yield hit._replace(category="hardening")
        elif page.startswith(".github/") and posixpath.normpath(link.target.partition("#")[0]) in index.paths:
            yield hit._replace(category="hardening")  # GitHub also shows community files at the repository's root
        elif not is_hosted and not has_directory and sites.find_site(index, path) and not similar_paths:
            yield hit._replace(category="hardening")  # the site's build may generate the directory
        else:
            yield hit


@PASS.rule(
    Index,
    name="dead-anchor",
    aliases="MD051",
    why="The link opens the top of the page instead of the section.",
    remedy="Use the heading's current anchor.",
    bad={"README.md": "See [usage](#how_to).\n\n## How to\n"},
    good={"README.md": "See [usage](#how-to).\n\n## How to\n"},
)
def check_dead_anchor(index: Index) -> Hits:
    """A link's fragment is not the slug of a heading, or an explicit anchor, in the Markdown page that it leads to."""
    has_other_renderer = bool(index.compute_once(sites.list_sites)) or ".gitlab-ci.yml" in index.paths
    anchors_by_path = {}
    for path, anchors in index.facts(links.page_anchors).items():
        if anchors:
            is_github_only = not has_other_renderer and not sites.find_site(index, path)
            anchors_by_path[path] = {*anchors.github, *(() if is_github_only else anchors.other_renderers)}
    for page, link, path, *_ in index.compute_once(links.resolve_links):
        fragment = link.target.partition("#")[2].partition(":~:")[0].lower().removeprefix("user-content-")
        known_anchors = anchors_by_path.get(path)
        if not known_anchors or fragment in known_anchors or re.match(_GENERATED_FRAGMENT, fragment):
            continue
        site = sites.find_site(index, page)
        if path == page and site and site.generator == "sphinx":  # MyST searches the labels of all pages
            continue
        candidates = sorted(known_anchors) if len(known_anchors) < MAX_SUGGESTION_CANDIDATES else []
        subject = "This page" if path == page else path
        message = f"{subject} has no section #{fragment}.{suggest_close_match(fragment[:100], candidates)}"
        hit = Hit(link.line, message, page, key=fragment, cause=f"{path}#{fragment}")
        yield hit._replace(category="hardening") if is_historical_document(page) else hit


@PASS.rule(
    Index,
    name="unknown-label",
    why="Sphinx shows a reference to an unknown label as plain text.",
    remedy="Use an existing label, or define this one above its section.",
    bad={"docs/index.rst": ".. _first-steps:\n\nSee :ref:`first_steps`.\n"},
    good={"docs/index.rst": ".. _first-steps:\n\nSee :ref:`first-steps`.\n"},
)
def check_unknown_label(index: Index) -> Hits:
    """A `:ref:` names no label, but differs from one only in punctuation or a plural. Others may be external."""
    labels = {label for page_labels in index.facts(links.sphinx_labels).values() for label in page_labels}
    labels_by_stem = {_get_stem(label): label for label in sorted(labels) if re.fullmatch(r"\S+[-_]\S+", label)}
    for page, page_links in index.facts(links.local_links).items():
        for line, name, kind in page_links:
            if kind == "label" and name.lower() not in labels and (label := labels_by_stem.get(_get_stem(name))):
                yield Hit(line, f"There is no label `{name}`. Did you mean {label!r}?", page, key=name, cause=name)


def _get_stem(label: str) -> str:
    return re.sub(r"[\W_]|s$", "", label.lower())


@PASS.rule(
    Index,
    name="undefined-reference",
    aliases="MD052",
    why="A link to an undefined name is shown as raw markup.",
    remedy="Define the target under this name, or correct the name.",
    bad={"README.md": "See [the guide][guide].\n\n[manual]: https://example.org\n"},
    good={"README.md": "See [the guide][guide].\n\n[guide]: https://example.org\n"},
)
def check_undefined_reference(index: Index) -> Hits:
    """A reference-style link uses a name that its page does not define, and the site has no shared definitions."""
    for page, references in index.facts(links.undefined_references).items():
        options = ("mkdocstrings", "autorefs", "auto_append") if page.endswith(".md") else ("rst_epilog", "rst_prolog")
        if "/" not in page or not any(index.mentions(option, "code") for option in options):
            for line, name in references:
                message = f"The link target `{name}` is not defined on this page"
                hit = Hit(line, message, page, key=name, cause=f"{page}#{name}")
                yield hit._replace(category="hardening") if is_historical_document(page) else hit


@PASS.rule(
    Index,
    name="missing-path",
    category="hardening",
    why="A reader who opens the file or runs the command gets an error.",
    remedy="Use the file's current path.",
    bad={"README.md": "Run `python tools/bench.py`.\n", "tools/speed/bench.py": ""},
    good={"README.md": "Run `python tools/speed/bench.py`.\n", "tools/speed/bench.py": ""},
)
def check_missing_path(index: Index) -> Hits:
    """A comment, a contributor guide or a command names a missing file in one of the repository's directories.

    Any page counts if the file has moved. It is a defect if a command uses the path of a file that has moved.
    """
    missing_paths = list(find_missing_paths(index))
    ignored_paths = index.find_ignored({mention.path for _, mention, _ in missing_paths})
    for page, (line, path, is_executed), replacement in missing_paths:
        # The paths in a user manual are often in the reader's project.
        is_for_contributors = index.get_language(page) in CODE_LANGUAGES or re.search(_CONTRIBUTOR_PAGE, page)
        if path not in ignored_paths and (replacement or is_executed or is_for_contributors):
            hint = f" There is {replacement}." if replacement else ""
            hit = Hit(line, f"{path} does not exist.{hint}", page, key=path, cause=path)
            yield hit._replace(category="defect") if replacement and is_executed else hit


@PASS.rule(
    Doc,
    name="private-path",
    cwe=200,
    why="The link works only on its author's machine, and discloses that machine's directories.",
    remedy="Link to the file by its path in the repository.",
    bad="See [the plan](/Users/" + "box7/project/plan.md).\n",
    good="See [the plan](https://example.org/plan).\n",
)
def check_private_path(page: Doc) -> Hits:
    """A link's target is a file in a user's home directory."""
    for line, target, _ in page.links:
        if re.match(r"(?:file:/*)?(?:/home/|/Users/|[A-Z]:[/\\]Users[/\\])[\w.-]+[/\\].*\.\w+", target):
            yield Hit(line, f"The link leads to {target}, which is in a home directory")
