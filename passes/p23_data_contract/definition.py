from pytest_upkeep.analysis.project.config_syntax import LANGUAGES
from pytest_upkeep.api import Pass, Source

PYTHON_INPUT_MARKERS = (
    "json.load",
    "yaml.",
    "toml",
    "csv.",
    "environ",
    "getenv",
    "argv",
    "add_argument",
    "request.",
    "stdin",
    ".json()",
)
OTHER_INPUT_MARKERS = ("JSON.parse", "process.env", "Unmarshal", "serde", "getopts", "jq ", "read -")


def reads_external_data(source: Source) -> bool:
    return source.language in LANGUAGES or (source.is_code and source.has(*PYTHON_INPUT_MARKERS, *OTHER_INPUT_MARKERS))


PASS = Pass(
    "p23",
    "data-contract",
    scope="code that reads outside data; JSON, TOML, YAML and INI files",
    applies=reads_external_data,
    brief="Find where data comes in: arguments, variables, files, requests and replies. Imagine it empty, missing a "
    "key, of the wrong type or out of range. Report where that is accepted, or crashes far from its cause, instead of "
    "being refused with a clear message. In a data file, report values that its reader would misread.",
)
