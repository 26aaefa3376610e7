"""Reading ty's diagnostics in a rule."""

import re
from collections.abc import Iterator

from ...host.secret_detection import find_secrets, mask_secrets
from ..index import Index, TypeDiagnostic
from ..python.expected_failures import ANY_EXCEPTION, list_expected_failures

COROUTINE_TYPE = re.compile(r"`(?:types\.)?Coroutine(?:Type)?\[[^`|]*\]`")


def find_diagnostics(index: Index, codes: str, exception: str) -> Iterator[tuple[str, TypeDiagnostic]]:
    """Yield the path and diagnostic for each of the space-separated `codes`, except where `exception` is expected."""
    code_set = {code.removeprefix("ty:") for code in codes.split()}
    for path, diagnostics in index.type_diagnostics.items():
        selected = [diagnostic for diagnostic in diagnostics if diagnostic.code in code_set]
        if selected and not path.endswith(".pyi"):
            expected_lines = get_expected_lines(index, path, exception)
            yield from ((path, diagnostic) for diagnostic in selected if diagnostic.line not in expected_lines)


def get_expected_lines(index: Index, path: str, exception: str) -> set[int]:
    """Return the lines of `path` on which the code allows for `exception`."""
    return {
        *range(failure.first_line, failure.last_line + 1)
        for failure in index.get_fact(path, list_expected_failures) or ()
        if failure.exception in (exception, ANY_EXCEPTION)
    }


def mask_message(message: str) -> str:
    """Return `message` without secrets. ty reads the unmasked files, in which even a name may be a token."""
    return mask_secrets(message, find_secrets(message, ""))
