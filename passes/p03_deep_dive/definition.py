"""The pass itself, and the rules for files that cannot run at all."""

import re

from pytest_upkeep.api import Hit, Hits, Pass, Python, Source
from pytest_upkeep.sources.file_types import is_auxiliary

PASS = Pass(
    "p03",
    "deep-dive",
    tests=True,
    brief="Trace each function with ordinary, empty, boundary and failing input. Report where it crashes or gives a "
    "wrong result: an inverted or off-by-one condition, the wrong variable, None where a value is needed, mixed types "
    "or units, an error path that itself fails. Name the input that shows it.",
)

_VERSION_ERROR = re.compile(r"\(syntax was added in (Python )?3\.\d+\)")


def is_product_code(source: Source) -> bool:
    """Return whether `requires-python` binds `source`. Tests, examples and tools may need a newer version."""
    return source.role == "main" and not is_auxiliary(source.path)


@PASS.rule(
    Python,
    name="syntax-error",
    severity="high",
    uses="invalid-syntax",
    remedy="Mend the syntax.",
    bad="def total(:\n    pass\n",
    good="def total():\n    pass\n",
)
def syntax_error(source: Python) -> Hits:
    """Python cannot compile this file, on some or all of the versions that the project accepts."""
    errors = []
    for hit in source.reported("invalid-syntax"):
        if _VERSION_ERROR.search(hit.message):
            yield hit._replace(severity=None if is_product_code(source) else "low", cause="requires-python")
        else:
            errors.append(hit)
    # Later errors mostly follow from the first, and a template is not Python until it is rendered.
    for hit in errors[:1]:
        is_meant = source.role == "test" and re.search("syntax|invalid|broken|^(?!.*test)|^pytest", source.name)
        is_template = re.search(r"\.py\.\w+$", source.name) or source.matches(r"^[ \t]*\{%")
        yield hit._replace(severity="low" if is_meant or is_template else None)


PASS.adopt(
    "misplaced-statement",
    "F404 F407 F621 F622 F701 F702 F706 F707 PLE0100 PLE0115 PLE0117 PLE0118 PLE1700",
    severity="high",
    why="Python refuses this statement here, when it compiles the file or when it reaches the line.",
    remedy="Move the statement to where it is allowed, or remove it.",
    bad="class Job:\n    def __init__(self):\n        yield\n",
    good="class Job:\n    def __init__(self):\n        return\n",
)


@PASS.rule(
    Source,
    name="conflict-marker",
    severity="high",
    remedy="Finish the merge: keep the right lines and delete the three markers.",
    bad=f"{'<' * 7} HEAD\nours\n{'=' * 7}\ntheirs\n{'>' * 7} topic\n",
    good=f"Heading\n{'=' * 7}\n",
)
def conflict_marker(source: Source) -> Hits:
    """A half-finished merge leaves both versions in the file."""
    if not source.has("<" * 7):
        return
    opened, quoted = 0, False
    for number, line in enumerate(source.lines, 1):
        if source.language == "markdown" and line.startswith(("```", "~~~")) and not opened:
            quoted = not quoted
        elif line.startswith("<" * 7 + " ") and not quoted:
            opened = number
        elif line.startswith(">" * 7 + " ") and opened:
            if source.language != "python" or source.parse_error:  # in a file that parses, they are inside a string
                yield Hit(opened, "A merge conflict was never resolved")
            opened = 0
