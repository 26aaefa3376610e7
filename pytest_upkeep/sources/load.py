"""Decoding a file's bytes, and creating the `Source` subclass for its language."""

import codecs
import io
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import BinaryIO, TextIO

from ..errors import NotCheckedError
from ..host.paths import resolve_path
from ..records import Target
from . import file_types
from .base import Source
from .doc import Doc
from .python import Python
from .shell import Shell

UTF8 = "utf-8-sig"

_SOURCE_CLASSES: dict[str, type[Source]] = {"python": Python, "shell": Shell, "markdown": Doc, "rst": Doc}


class UndecodablePythonError(NotCheckedError):
    """The interpreter cannot decode the file."""


def get_encoding(head: bytes) -> str:
    """Return the encoding that the byte order mark at the start of `head` declares, or else UTF-8."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else UTF8


def open_text(stream: BinaryIO, head: bytes) -> TextIO:
    """Wrap `stream`, which starts with `head`, so that any bytes decode."""
    return io.TextIOWrapper(stream, encoding=get_encoding(head), errors="replace")


def parse_source(target: Target, data: bytes) -> Source:
    language = get_language(target.path, data)
    text = _decode_python(data) if language == "python" else open_text(io.BytesIO(data), data).read()
    return _SOURCE_CLASSES.get(language, Source)(target, text, language)


def get_language(path: str, data: bytes) -> str:
    return file_types.detect_language(path, data[:200])


def _decode_python(data: bytes) -> str:
    if b"\0" not in data:
        with suppress(SyntaxError, UnicodeError, LookupError):
            return decode_source(data)
    raise UndecodablePythonError("Python cannot decode it; save it as UTF-8 or declare its encoding")


def read_source(root: Path, target: Target) -> Source:
    return parse_source(target, resolve_path(root, target.path).read_bytes())
