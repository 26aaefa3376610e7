"""Memoisation of per-file analyses."""

from collections.abc import Callable
from functools import wraps

from ..sources.base import Source


def cache_per_source[S: Source, Result](analyse: Callable[[S], Result]) -> Callable[[S], Result]:
    """Return `analyse`, with its result stored on each source that it is called with and freed with that source.

    The result must hold no strong reference to the source. An audit rarely runs the cyclic garbage collector, so such
    a cycle would keep every file's syntax tree in memory.
    """
    key = f"{analyse.__module__}.{analyse.__qualname__}"  # the dots prevent a collision with an attribute

    @wraps(analyse)
    def get_cached_result(source: S) -> Result:
        attributes = vars(source)
        if key not in attributes:
            attributes[key] = analyse(source)
        result: Result = attributes[key]
        return result

    return get_cached_result
