"""The pass that this package's rules belong to."""

from pytest_upkeep.api import Pass, Source


def _writes_files(source: Source) -> bool:
    if source.language == "shell":
        return source.has("mv ", "sed -i", " > ", "curl ", "wget ")
    return source.is_code and source.has(
        *('"w"', "'w'", '"wb"', "'wb'", "write_text", "write_bytes", "os.rename", "os.replace", "O_WRONLY"),
        *("writeFile", "WriteFile", "File::create"),
    )


PASS = Pass(
    "p17",
    "atomicity",
    scope="code that writes",
    applies=_writes_files,
    brief="Stop the program at each point inside a write, by a kill or a full disk, and say what is on disk and what "
    "the next reader makes of it. Report lasting state that is overwritten in place, related changes that can land "
    "apart, partial results that look complete, and locks that outlive their holder.",
)
