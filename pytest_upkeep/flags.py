"""The settings that are also command-line flags."""

# name: (metavar, help). An empty metavar makes a boolean flag; one that ends in "..." makes a repeatable flag.
FLAGS: dict[str, tuple[str, str]] = {
    "report": ("DIR", "write junit.xml, upkeep.sarif, summary.md and index.html to DIR"),
    "compact": ("", "in junit.xml, merge each pass's passing items into one test case"),
    "show": ("N", "number of findings shown in the terminal (default 10)"),
    "notes": ("", "also show notes: findings that do not fail an item"),
    "security": ("", "publish security findings in CI output and on GitHub even if the repository is public"),
    "since": ("REF", "only files changed since the merge base with REF, and findings introduced in other files"),
    "pre-commit": ("", "only the named files, and findings that the pending commit introduces in other files"),
    "strict": ("", "hardening findings fail everywhere, and not only in new code"),
    "due": ("", "only items that are new, stale or failing"),
    "include": ("GLOB...", "only files that match (gitignore syntax)"),
    "exclude": ("GLOB...", "exclude files that match (gitignore syntax)"),
    "slice": ("ID", "only the files of this slice"),
    "depth": ("N", "only files at most N levels deep; 1 is the top level"),
    "limit": ("N", "only the first N files"),
    "order": ("ORDER", "coverage (default), oldest, newest or random; open failures come first"),
    "seed": ("N", "seed of the random order"),
    "shard": ("I/N", "only the Ith of N stable partitions of the selected items"),
    "backend": ("NAME", "add model review: codex, claude, openai or command"),
    "command": ("CMD", "the program that the command backend runs"),
    "endpoint": ("URL", "the URL of the backend's API"),
    "model": ("NAME", "the model to request"),
    "effort": ("LEVEL", "the reasoning effort to request"),
    "fallback": ("NAME", "a second backend, for calls that fail on the first"),
    "prompt": ("TEXT", "additional instructions for the model"),
    "prompt-file": ("FILE", "read additional instructions for the model from FILE"),
    "budget": ("N|all", "maximum files reviewed, and files repaired, per run (default 5)"),
    "max-tokens": ("N", "stop before spending more than N tokens"),
    "max-dollars": ("N", "stop before spending more than N dollars"),
    "max-minutes": ("N", "start no model call after N minutes"),
    "concurrency": ("N", "maximum concurrent model calls, across all workers (default 8)"),
    "timeout": ("SECONDS", "timeout for one backend call (default 900)"),
    "fix": ("", "repair, verify, back up and apply"),
    "check": ("CMD...", "a command that must pass after a repair"),
    "rounds": ("N", "rounds of edit, check and judge for one task (default 3; 20 in supervised work)"),
    "land": ("WHERE", "where repairs go: tree (default), patch or branch"),
    "identity": ("FILE", "an age identity that can decrypt the backups"),
    "profile": ("NAME", "apply a named profile of settings"),
    "state": ("DIR", "store the ledger, locks and logs in DIR"),
    "dry-run": ("", "show gates, selection and projected spend; launch and change nothing"),
}


def format_flags(flags: dict[str, object], prefix: str = "--") -> list[str]:
    """Return the command-line arguments that parse to `flags`. Each option name starts with `prefix`."""
    arguments = []
    for name, setting in flags.items():
        values = setting if isinstance(setting, tuple | list) else (setting,)
        arguments += [f"{prefix}{name}" if value is True else f"{prefix}{name}={value}" for value in values]
    return arguments
