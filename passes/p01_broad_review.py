"""Redundant work, and code that runs only on some platforms or versions."""

import ast
import re

from pytest_upkeep.analysis.python.ast_helpers import format_node, is_conditional
from pytest_upkeep.analysis.python.encodings import find_locale_dependent_calls
from pytest_upkeep.api import Hit, Hits, Pass, Python, Shell
from pytest_upkeep.sources.python import get_string_value
from pytest_upkeep.sources.shell import get_node_text, is_status_checked, list_guard_conditions

PASS = Pass(
    "p01",
    "broad-review",
    brief="Look for what is slower, more tangled or less portable than it needs to be: work repeated in a loop, data "
    "copied for nothing, a layer that only forwards, a hand-made version of a standard function, reliance on one "
    "platform, shell or locale. Report it only if you can show the simpler form.",
)

# Names that the standard library removed, each with the release that did so and its replacement.
REMOVED = {
    "asyncore": ("3.12", "asyncio"),
    "asynchat": ("3.12", "asyncio"),
    "cgi": ("3.13", "email.message or urllib.parse"),
    "crypt": ("3.13", "hashlib"),
    "distutils.spawn": ("3.12", "shutil.which"),
    "distutils.util": ("3.12", "sysconfig or your own helper"),
    "distutils.version": ("3.12", "packaging.version"),
    "imghdr": ("3.13", "a file-type library"),
    "imp": ("3.12", "importlib"),
    "pipes": ("3.13", "shlex"),
    "smtpd": ("3.12", "aiosmtpd"),
    "telnetlib": ("3.13", "a telnet library"),
    "asyncio.coroutine": ("3.11", "async def"),
    "base64.decodestring": ("3.9", "base64.decodebytes"),
    "base64.encodestring": ("3.9", "base64.encodebytes"),
    "configparser.SafeConfigParser": ("3.12", "configparser.ConfigParser"),
    "fractions.gcd": ("3.9", "math.gcd"),
    "inspect.getargspec": ("3.11", "inspect.signature"),
    "os.errno": ("3.7", "errno"),
    "pkgutil.find_loader": ("3.14", "importlib.util.find_spec"),
    "platform.linux_distribution": ("3.8", "platform.freedesktop_os_release"),
    "ssl.wrap_socket": ("3.12", "SSLContext.wrap_socket"),
    "time.clock": ("3.8", "time.perf_counter"),
} | {
    f"collections.{name}": ("3.10", f"collections.abc.{name}")
    for name in ("Callable", "Hashable", "Iterable", "Iterator", "Mapping", "MutableMapping", "MutableSet", "Sequence")
}
GNU_ONLY_OPTIONS = {
    "sed": r"\\[sSwW]|\s-i\s+(?!''|\"\")",
    "grep": r"\s-[a-zA-Z]*P\b",
    "date": r"\s(?:-d|--date)\b",
    "stat": r"\s(?:-c|--format)\b",
    "find": r"\s-printf\b",
    "head": r"\s-n\s?-\d",
}
PLATFORM_TEST = r"\buname\b|\$OSTYPE\b|Darwin|Linux|BSD"


@PASS.rule(
    Python,
    name="locale-encoding",
    category="hardening",
    cwe=176,
    why="The locale selects the encoding, so text that works on Linux is corrupted or rejected on Windows.",
    roles="main",
    aliases="PLW1514 unspecified-encoding W1514",
    remedy='Pass `encoding="utf-8"`, or open the file in binary mode.',
    bad="with open('notes.md') as file:\n    notes = file.read()\n",
    good="with open('notes.md', encoding='utf-8') as file:\n    notes = file.read()\n",
)
def check_locale_encoding(source: Python) -> Hits:
    """A file is opened in text mode with no `encoding`, in a project that supports a Python older than 3.15."""
    for call in find_locale_dependent_calls(source):
        yield Hit(call, f"`{format_node(call)}` uses the locale's encoding")


PASS.adopt(
    "throwaway-collection",
    "C403 C404 C411 C413 C414 C419",
    category="hardening",
    condition="A list is built only to be passed to another constructor, `any` or `all`.",
    roles="main",
    remedy="Build the final collection directly, or pass a generator.",
    bad="names = set([user.name for user in users])\n",
    good="names = {user.name for user in users}\n",
    why="A whole collection is built only to be copied or searched once, and thrown away.",
)


@PASS.rule(
    Python,
    name="repeated-import",
    category="hardening",
    why="The second import has no effect, except to make the name local to its function and unbound above that line.",
    roles="main",
    aliases="F811 reimported redefined-outer-name W0404",
    remedy="Delete the second import.",
    bad="import json\n\ndef load(text):\n    import json\n    return json.loads(text)\n",
    good="def load(text):\n    import json\n    return json.loads(text)\n",
)
def check_repeated_import(source: Python) -> Hits:
    """An import repeats an unconditional top-level import, outside a class body or `try`, of a name never deleted."""
    deleted_names = {name.id for node in source.nodes(ast.Delete) for name in source.find_descendants(node, ast.Name)}
    first_lines: dict[tuple[str, str, str | None], int] = {}
    statements: list[ast.Import | ast.ImportFrom] = [*source.nodes(ast.Import), *source.nodes(ast.ImportFrom)]
    for statement in statements:
        parent = source.parent(statement)
        module = "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
        for alias in statement.names:
            key = (module, alias.name, alias.asname)
            if key not in first_lines:
                if parent is source.tree:
                    first_lines[key] = statement.lineno
            elif (alias.asname or alias.name) not in deleted_names and not isinstance(parent, ast.ClassDef | ast.Try):
                yield Hit(alias, f"`{alias.name}` is already imported on line {first_lines[key]}", key=alias.name)


@PASS.rule(
    Python,
    name="removed-from-python",
    cwe=477,
    why="The line fails on current versions of Python.",
    aliases="deprecated-module deprecated-method deprecated-class",
    remedy="Use the replacement that the message names.",
    bad="import collections\nprint(isinstance({}, collections.Mapping))\n",
    good="import collections.abc\nprint(isinstance({}, collections.abc.Mapping))\n",
)
def check_removed_from_python(source: Python) -> Hits:
    """A name that the standard library removed is used outside any `if` or `try`. It is hardening for a whole module,
    which a dependency such as setuptools may still provide.
    """
    references: list[tuple[ast.AST, str]] = [
        (alias, alias.name) for node in source.nodes(ast.Import) for alias in node.names
    ]
    for node in source.nodes(ast.ImportFrom):
        if node.module and not node.level:
            references += [(node, node.module), *((alias, f"{node.module}.{alias.name}") for alias in node.names)]
    modules = set(source.imports.values())
    if attributes := {name.rpartition(".")[2] for name in REMOVED if name.rpartition(".")[0] in modules}:
        references += [(node, source.dotted(node)) for node in source.nodes(ast.Attribute) if node.attr in attributes]
    for reference, name in references:
        if name in REMOVED and not is_conditional(source, reference):
            version, replacement = REMOVED[name]
            is_module = "." not in name or name.startswith("distutils.")
            yield Hit(
                reference,
                f"`{name}` was removed in Python {version}; use {replacement}",
                category="hardening" if is_module else "defect",
            )


PASS.adopt(
    "naive-utc",
    "DTZ003 DTZ004",
    category="hardening",
    cwe=477,
    aliases="deprecated-method",
    condition="`datetime.utcnow` or `datetime.utcfromtimestamp` is called.",
    why="The result has no time zone, so other methods treat it as local time; Python 3.12 deprecates the call.",
    roles="main",
    remedy="Use `datetime.now(timezone.utc)` or `datetime.fromtimestamp(stamp, timezone.utc)`.",
    bad="from datetime import datetime\nnow = datetime.utcnow()\n",
    good="from datetime import UTC, datetime\nnow = datetime.now(UTC)\n",
)

PASS.adopt(
    "version-as-text",
    "YTT101 YTT102 YTT103 YTT301 YTT302 YTT303",
    condition="`sys.version` is sliced, indexed or compared with a string.",
    remedy="Compare `sys.version_info` with a tuple.",
    bad="import sys\nmodern = sys.version[:3] >= '3.9'\n",
    good="import sys\nmodern = sys.version_info >= (3, 9)\n",
    why="As text, 3.10 sorts before 3.9 and is cut to 3.1.",
)


@PASS.rule(
    Python,
    name="platform-time-format",
    category="hardening",
    cwe=474,
    why="Only some C libraries have the directive, and it raises ValueError on Windows.",
    roles="main",
    remedy="Format the number in Python, as in `f'{day.day}'` or `day.timestamp()`.",
    bad="label = day.strftime('%-d %B')\n",
    good="label = day.strftime('%d %B')\n",
)
def check_platform_time_format(source: Python) -> Hits:
    """The format of `strftime` has `%s`, or a directive with the `-` flag."""
    for call in source.find_calls_by_name("strftime"):
        is_standard = len(call.args) == 1 or source.dotted(call.func) == "time.strftime"  # SQLite's takes two arguments
        template = (get_string_value(call.args[0]) or "") if call.args and is_standard else ""
        if directive := re.search(r"%-\w|%s", template.replace("%%", "")):
            yield Hit(call, f"`{directive[0]}` is not a portable time directive")


PASS.adopt(
    "bashism",
    "SC2112 SC2113 SC3001 SC3002 SC3003 SC3006 SC3009 SC3010 SC3011 SC3014 SC3020 SC3024 SC3028 SC3030 SC3044 "
    "SC3046 SC3053 SC3054 SC3057 SC3060",
    category="hardening",
    cwe=474,
    condition="A script for `sh` uses a feature that POSIX does not define.",
    remedy="Use the POSIX form, or name bash in the first line.",
    bad='#!/bin/sh\nif [[ -n "$1" ]]; then echo yes; fi\n',
    good='#!/bin/bash\nif [[ -n "$1" ]]; then echo yes; fi\n',
    why="The script asks for plain `sh`, which on Debian, Ubuntu and Alpine lacks this feature.",
)


@PASS.rule(
    Shell,
    name="echo-flag",
    uses="SC3037",
    category="hardening",
    cwe=474,
    why="The `echo` of dash, which is `sh` on Debian and Ubuntu, prints `-e` as text.",
    remedy="Use `printf`.",
    bad="#!/bin/sh\necho -e 'one\\ntwo'\n",
    good="#!/bin/sh\nprintf 'one\\ntwo\\n'\n",
)
def check_echo_flag(source: Shell) -> Hits:
    """A script for `sh` passes `-e` to the built-in `echo`."""
    reported_lines = {hit.line for hit in source.reported("SC3037")}
    for invocation in source.runs("echo"):
        is_builtin = get_node_text(invocation.node).startswith("echo")
        if invocation.line in reported_lines and is_builtin and invocation.has("e"):
            yield Hit(invocation.line, "`echo -e` is not portable to plain `sh`")


PASS.adopt(
    "obsolete-grep",
    "SC2196 SC2197",
    category="hardening",
    cwe=477,
    condition="A script runs `egrep` or `fgrep`.",
    remedy="Use `grep -E` or `grep -F`.",
    bad="#!/bin/sh\negrep 'a|b' notes\n",
    good="#!/bin/sh\ngrep -E 'a|b' notes\n",
    why="GNU grep 3.8 and later print a warning each time `egrep` or `fgrep` runs.",
)


@PASS.rule(
    Shell,
    name="gnu-only",
    roles="main",
    category="hardening",
    cwe=474,
    why="The tools of macOS and the BSDs reject or misinterpret the option.",
    bad="sed 's/^\\s*//' notes\n",
    good="sed 's/^[[:space:]]*//' notes\n",
    remedy="Use the POSIX form, such as `[[:space:]]`, `sed -E` or `sed -i.bak`.",
)
def check_gnu_only(source: Shell) -> Hits:
    """`sed`, `grep`, `date`, `stat`, `find` or `head` is given a GNU extension, not under a test of the platform."""
    for invocation in source.runs(*GNU_ONLY_OPTIONS):
        option = re.search(GNU_ONLY_OPTIONS[invocation.name], get_node_text(invocation.node))
        if option and not re.search(PLATFORM_TEST, " ".join(list_guard_conditions(invocation.node))):
            yield Hit(invocation.line, f"`{option[0].strip()}` of `{invocation.name}` is a GNU extension")


@PASS.rule(
    Shell,
    name="bsd-only-template",
    category="hardening",
    cwe=474,
    why="GNU and BusyBox `mktemp` reject a template without X's, which only macOS and the BSDs accept.",
    remedy="End the template with `.XXXXXX`.",
    bad="#!/bin/sh\nmktemp -t report\n",
    good="#!/bin/sh\nmktemp -d 2>/dev/null || mktemp -dt report\n",
)
def check_bsd_only_template(source: Shell) -> Hits:
    """The template of `mktemp` ends in a literal and has no `XXX`, in an unconditional call with no fallback."""
    for invocation in source.runs("mktemp"):
        template = "".join(invocation.operands[-1:])
        if not template or "XXX" in template or re.search(r"\$\w+$|[)}`]$", template) or invocation.has("p", "--"):
            continue
        if not is_status_checked(invocation.node) and not list_guard_conditions(invocation.node):
            yield Hit(invocation.line, f"The template `{template}` has no X's, so `mktemp` fails on Linux")
