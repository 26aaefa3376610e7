"""The make targets and package extras that pages tell their readers to use."""

import re
from typing import NamedTuple

from ...sources.base import Source
from ...sources.doc import Doc
from ...sources.file_types import is_historical_document
from ..index import fact
from ..project.flags import shown_commands


class DocumentedCommand(NamedTuple):
    line: int
    subject: str  # "make", or the package or path to install
    name: str  # the target or the extra


@fact(Source, roles="main")
def make_targets(source: Source) -> list[str]:
    """The targets of a Makefile, with "%" if some are computed or included."""
    if source.name.lower() not in ("makefile", "gnumakefile") and not source.name.endswith(".mk"):
        return []
    targets = " ".join(match[1] for _, match in source.matches(r"^([^\s#=:][^#=:\n]*):(?!=)"))
    is_dynamic = "$" in targets or source.matches("^-?include ")
    return [*targets.split(), *(["%"] if is_dynamic else [])]


@fact(Doc, roles="main")
def documented_commands(page: Doc) -> list[DocumentedCommand]:
    if not page.has("make ", "install") or is_historical_document(page.path):
        return []
    commands = []
    for line, text in shown_commands(page):
        if target := re.fullmatch(r"make ([a-z][\w-]+)(?: +#.*| \w+=.*)?", text):
            commands.append(DocumentedCommand(line, "make", target[1]))
        elif "install " in text and (requirement := re.search(r"""[ '"](\.|[\w-]+)\[([\w, -]+)\]""", text)):
            extras = [extra.strip() for extra in requirement[2].split(",")]
            is_placeholder = any(re.search("extra|name|feature", extra) for extra in extras)
            commands += [DocumentedCommand(line, requirement[1], extra) for extra in extras if not is_placeholder]
    return commands
