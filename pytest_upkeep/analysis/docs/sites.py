"""The documentation sites of a repository, whose generators have their own link conventions."""

import posixpath
import re
from typing import NamedTuple

from ...sources.base import Source
from ..index import Index, fact

_GENERATORS_BY_FILE_NAME = {
    r"(mkdocs|properdocs)[\w.-]*\.ya?ml|zensical\.toml": "mkdocs",
    r"docusaurus\.config\.\w+": "docusaurus",
    r"conf\.py": "sphinx",
    r"_config\.yml|_quarto\.yml|(hugo|book)\.(toml|yaml)": "other",
    r"(astro|next)\.config\.\w+|(mint|docs)\.json|_sidebar\.md": "other",
}
_CONTENT_DIRECTORY = r"(.*?/)??(docs?|site|website|content|_posts|wiki|book)/"


class Site(NamedTuple):
    generator: str
    root: str  # the directory of the pages, with a final slash unless it is the repository's root
    resolves_file_names: bool = False  # whether a plugin finds a link's target by its file name, in any directory


@fact(Source)
def site_configuration(source: Source) -> Site | None:
    """The site that the file configures."""
    patterns = _GENERATORS_BY_FILE_NAME.items()
    generator = next((generator for pattern, generator in patterns if re.fullmatch(pattern, source.name)), "")
    if not generator:
        return None
    directory = source.path.removesuffix(source.name)
    if generator == "mkdocs":
        setting = re.search(r"""(?m)^docs_dir *[:=] *["']?([\w./-]+)""", source.text)
        directory = posixpath.normpath(directory + (setting[1] if setting else "docs")) + "/"
    resolves_file_names = bool(source.matches(r"- (?:autolinks|ezlinks|roamlinks)\b"))
    return Site(generator, directory.removeprefix("./"), resolves_file_names)


def list_sites(index: Index) -> list[Site]:
    """Return the configured sites, innermost first."""
    sites = filter(None, index.facts(site_configuration).values())
    return sorted(sites, key=lambda site: len(site.root), reverse=True)


def find_site(index: Index, page: str) -> Site | None:
    """Return the site that contains `page`. A conventional content directory counts as one without configuration."""
    site = next((site for site in index.compute_once(list_sites) if page.startswith(site.root)), None)
    directory = re.match(_CONTENT_DIRECTORY, page)
    return site or (Site("other", directory[0]) if directory else None)
