from pytest_upkeep.api import Pass, Source


def _can_fail(source: Source) -> bool:
    keywords = ("except", "subprocess", "os.system") if source.language == "python" else ("catch", "err", "rescue")
    return source.language == "shell" or (source.is_code and source.has(*keywords))


PASS = Pass(
    "p06",
    "error-handling",
    scope="code that can fail",
    applies=_can_fail,
    brief="Take each step that can fail and follow the failure to whoever learns of it. Report errors that are "
    "swallowed, handlers that catch too much or the wrong thing, statuses that nobody reads, causes "
    "lost on the way up, and work that goes on after a step that it needed has failed.",
)
