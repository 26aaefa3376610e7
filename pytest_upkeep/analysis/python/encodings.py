"""Calls that open a text file in the locale's encoding."""

import ast
from collections.abc import Iterator

from ...sources.python import Python, get_argument, get_string_value, has_unpacked_arguments
from .ast_helpers import get_receiver
from .builtin_types import PATH, infer_type

UTF8_DEFAULT_MINOR = 15  # PEP 686

# The position of `mode`, its default, and the position of `encoding`.
_SIGNATURES = {
    **dict.fromkeys(("open", "io.open", "os.fdopen", "aiofiles.open"), (1, "r", 3)),
    **dict.fromkeys(("tempfile.NamedTemporaryFile", "tempfile.TemporaryFile"), (0, "b", 2)),
    "logging.FileHandler": (1, "a", 2),
    "logging.handlers.RotatingFileHandler": (1, "a", 4),
    "logging.handlers.TimedRotatingFileHandler": (None, "a", 4),
}


def find_locale_dependent_calls(source: Python) -> Iterator[ast.Call]:
    """Yield each call that opens a text file with no `encoding`, unless UTF-8 is the default for `source`."""
    if source.minimum_minor >= UTF8_DEFAULT_MINOR:
        return
    candidates = [(call, signature) for name, signature in _SIGNATURES.items() for call in source.calls(name)]
    candidates += [(call, (None, "r", 0)) for call in source.find_calls_by_name("read_text") if get_receiver(call)]
    candidates += [(call, (None, "w", 1)) for call in source.find_calls_by_name("write_text") if get_receiver(call)]
    candidates += [
        (call, (0, "r", 2))
        for call in source.find_calls_by_name("open")
        if infer_type(source, get_receiver(call)) == PATH
    ]
    for call, (mode_position, default_mode, encoding_position) in candidates:
        mode_argument = get_argument(call, "mode", mode_position)
        mode = get_string_value(mode_argument) if mode_argument else default_mode
        if not mode or "b" in mode or get_argument(call, "encoding", encoding_position) or has_unpacked_arguments(call):
            continue
        if _transfers_text(source, call):
            yield call


def _transfers_text(source: Python, call: ast.Call) -> bool:
    """Return False if the file is the null device, is closed at once, or is only given an ASCII literal."""
    match call:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"))):
            return False
        case ast.Call(func=ast.Attribute(attr="write_text"), args=[ast.Constant(value=str(text))]):
            return not text.isascii()
        case ast.Call(args=[path, *_]) if source.dotted(path) == "os.devnull":
            return False
    return getattr(source.parent(call), "attr", "") != "close"
