"""Preconditions that code neither checks nor documents."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from pytest_upkeep.analysis.project.environment import iter_started_programs, iter_variable_reads
from pytest_upkeep.analysis.project.modules import modules
from pytest_upkeep.analysis.python.control_flow import LOOPS, is_exception_caught, iter_enclosing_nodes
from pytest_upkeep.api import Hit, Hits, Index, Pass, Python, Shell, Source, code_with, fact
from pytest_upkeep.sources import shell
from pytest_upkeep.sources.python import get_argument

PASS = Pass(
    "p15",
    "assumptions",
    scope="scripts, and code that relies on its surroundings",
    applies=lambda source: (
        isinstance(source, Shell) or code_with("environ", "getenv", "sleep", "subprocess", "open(", ".env")(source)
    ),
    brief="Which precondition would surprise a newcomer? Report what the code relies on and neither checks nor states: "
    "variables, programs, working folder, platform, ordering, uniqueness of keys, timing, and workarounds with no "
    "reason given. Say what breaks when the assumption fails.",
)

MIN_REPORTED_SECONDS = 0.2  # a shorter sleep only yields the processor

_PLATFORM_VARIABLE = re.compile(
    r"HOME|PATH|USER(NAME|PROFILE)?|LOGNAME|SHELL|PWD|TERM|LANG|TE?MP(DIR)?|(LOCAL)?APPDATA|WINDIR|SYSTEM\w+|PROGRAM\w+"
    r"|COMSPEC|PATHEXT|CI|VIRTUAL_ENV|HOSTNAME|DISPLAY|(LOCAL_)?RANK|WORLD_SIZE"
    r"|(GITHUB|RUNNER|CI|TRAVIS|CIRCLE|BUILD|SYSTEM|READTHEDOCS|XDG|CONDA|PYTEST|SLURM|COMP|SNAP|AWS_LAMBDA)_\w+"
)
_STANDARD_PROGRAMS = (
    "awk bash cat chmod chown clear cls cmd cp date dd df diff du echo env explorer find git grep gzip head hostname "
    "id kill less ln ls make mkdir mv open pip pip3 powershell ps python python3 rm sed sh sort stty sudo sysctl tail "
    "tar taskkill touch uname wc which"
)


def _iter_python_sleeps(source: Python) -> Iterator[tuple[int, float]]:
    for call in source.calls("time.sleep", "asyncio.sleep", "anyio.sleep", "trio.sleep"):
        duration = get_argument(call, "delay", 0)
        if not isinstance(duration, ast.Constant) or not isinstance(duration.value, int | float):
            continue
        blocks = (outer for outer, _ in iter_enclosing_nodes(source, call))
        if duration.value < 1e9 and not any(isinstance(block, (*LOOPS, ast.ExceptHandler)) for block in blocks):
            yield call.lineno, duration.value


def _iter_shell_sleeps(script: Shell) -> Iterator[tuple[int, float]]:
    for sleep in script.runs("sleep"):
        duration = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)s?", " ".join(sleep.words))
        if duration and not any(outer.type == "do_group" for outer in shell.iter_ancestors(sleep.node)):
            yield sleep.line, float(duration[1])


@PASS.rule(
    Source,
    name="unexplained-sleep",
    category="hardening",
    roles="main",
    why="A fixed delay replaces a condition that is not checked: it is sometimes too short, and never safe to remove.",
    remedy="Wait for the condition itself, or give the duration a name that states its purpose.",
    bad={"app.py": "import time\nstart()\ntime.sleep(2)\nconnect()\n"},
    good={"app.py": "import time\nstart()\nwhile not ready():\n    time.sleep(2)\n"},
)
def check_unexplained_sleep(source: Source) -> Hits:
    """Python or shell code sleeps for a literal 0.2 seconds or more, outside any loop or exception handler."""
    if not isinstance(source, Python | Shell):
        return
    for line, seconds in _iter_python_sleeps(source) if isinstance(source, Python) else _iter_shell_sleeps(source):
        if seconds >= MIN_REPORTED_SECONDS:
            yield Hit(line, f"This fixed delay of {seconds:g} s has no name and checks no condition")


@fact(Python, roles="main")
def variable_reads(source: Python) -> list[tuple[int, str, bool]]:
    """The line and name of each read of an environment variable, and whether it raises if the variable is unset."""
    reads = [(node, name) for node, name in iter_variable_reads(source) if name.isidentifier()]
    if not reads:
        return []
    # Any other string with the name tests, sets or reports the variable.
    counts = Counter(node.value for node in source.nodes(ast.Constant) if type(node.value) is str)
    counts.subtract(name for node, name in reads if isinstance(node, ast.Subscript))
    return [
        (node.lineno, name, not counts[name] and not is_exception_caught(source, node, "KeyError"))
        for node, name in reads
        if not _PLATFORM_VARIABLE.fullmatch(name.upper())
    ]


def _find_undocumented_variables(index: Index) -> list[tuple[str, int, str, bool]]:
    """Return the reads of variables that are named only in the files that read them."""
    reads = [(path, *read) for path, file_reads in index.facts(variable_reads).items() for read in file_reads]
    reader_counts = Counter(name for _, name in {(path, name) for path, _, name, _ in reads})
    return [read for read in reads if index.mentions(read[2], "code docs") <= reader_counts[read[2]]]


@PASS.rule(
    Index,
    name="undocumented-variable",
    category="hardening",
    why="A new user learns of the variable only from a bare `KeyError`.",
    remedy="Document the variable, and exit with a message that names it when it is not set.",
    bad={"app.py": 'import os\nbucket = os.environ["REPORT_BUCKET"]\n'},
    good={"app.py": 'import os\nbucket = os.environ["REPORT_BUCKET"]\n', "README.md": "Set REPORT_BUCKET first.\n"},
)
def check_undocumented_variable(index: Index) -> Hits:
    """`os.environ[NAME]` is read with no test or `KeyError` handler, and only the files that read it have the name.
    Variables that operating systems and CI services set are exempt."""
    for path, line, name, is_required in index.compute_once(_find_undocumented_variables):
        if is_required:
            yield Hit(line, f"{name} must be set, but no other file documents or sets it", path, key=name)


def _has_project_prefix(index: Index, name: str) -> bool:
    return "_" in name and name.partition("_")[0].lower() in index.compute_once(modules)


def _count_project_variables(index: Index) -> int:
    return sum(
        _has_project_prefix(index, name) for reads in index.facts(variable_reads).values() for _, name, _ in reads
    )


@PASS.rule(
    Index,
    name="hidden-switch",
    category="hardening",
    count_sites=_count_project_variables,
    why="Users cannot know that the variable changes the program's behaviour.",
    remedy="Document it, or start its name with an underscore if it is internal.",
    bad={"tool.py": "import os\nos.getenv('TOOL_CACHE')\n"},
    good={"tool.py": "import os\nos.getenv('TOOL_CACHE')\n", "README.md": "Set TOOL_CACHE.\n"},
)
def check_hidden_switch(index: Index) -> Hits:
    """Code reads an optional environment variable whose prefix is the name of a top-level module of the project, and
    only the files that read it have the name."""
    for path, line, name, is_required in index.compute_once(_find_undocumented_variables):
        if not is_required and _has_project_prefix(index, name):
            yield Hit(line, f"{name} is read, but no other file documents or sets it", path, cause=name)


@fact(Python, roles="main")
def required_programs(source: Python) -> list[tuple[int, str]]:
    """The programs that a file starts without allowing for their absence."""
    if source.find_calls_by_name("which"):
        return []
    return [
        (call.lineno, program)
        for call, _, program in iter_started_programs(source)
        if program.isidentifier() and program not in _STANDARD_PROGRAMS.split()
        if not is_exception_caught(source, call, "FileNotFoundError")
    ]


@PASS.rule(
    Index,
    name="undocumented-program",
    category="hardening",
    why="A new user learns that the program is required only when it fails to start.",
    remedy="List it among the requirements, and check for it with `shutil.which`.",
    bad={"app.py": 'import subprocess\nsubprocess.run(["pandoc", name])\n'},
    good={"app.py": 'import subprocess\nsubprocess.run(["pandoc", name])\n', "README.md": "It needs pandoc.\n"},
)
def check_undocumented_program(index: Index) -> Hits:
    """Code starts a non-standard program that no page names, with no `FileNotFoundError` handler and no call of
    `which` in the file."""
    for path, programs in index.facts(required_programs).items():
        for line, program in programs:
            if not any(index.mentions(word, "docs") for word in (program, program.title(), program.upper())):
                yield Hit(
                    line, f"`{program}` must be installed, but no page names it", path, key=program, cause=program
                )
