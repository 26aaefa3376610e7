"""The committed list of findings that the maintainers accepted or dismissed."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field, structs

from ...config_files import read_text, validate_config
from ...errors import UsageError, check_format_version
from ...host.paths import reject_symlink, write_atomically
from ...records import Finding
from . import renames

PATH = ".upkeep/baseline.json"
VERSION = 1
MAX_BYTES = 100_000_000


class BaselineEntry(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    rule: str
    fingerprint: str = field(name="mark")
    state: Literal["accepted", "dismissed"]
    symbol: str = ""
    reason: str = ""


class BaselineFile(Struct, forbid_unknown_fields=True):
    findings: list[BaselineEntry]
    minhash: str = field(name="sketch", default="")


class Baseline(Struct, forbid_unknown_fields=True):
    version: int
    files: dict[str, BaselineFile] = {}

    def list_entries(self) -> list[tuple[str, BaselineEntry]]:
        return [(path, entry) for path, file in self.files.items() for entry in file.findings]

    def follow_renames(self, minhashes: Mapping[str, str]) -> None:
        """Move the entries of renamed files to their new paths. `minhashes` covers every existing file."""
        deleted = {path: file.minhash for path, file in self.files.items() if path not in minhashes}
        if not deleted:
            return
        unlisted = {path: minhash for path, minhash in minhashes.items() if path not in self.files}
        for old_path, new_path in renames.match_renames(deleted, unlisted).items():
            self.files[new_path] = self.files.pop(old_path)

    def add_findings(self, findings: Iterable[Finding], minhashes: Mapping[str, str]) -> None:
        """Add the accepted or dismissed `findings`, replacing any existing entries for them."""
        entries_by_path: dict[str, dict[str, BaselineEntry]] = {}
        for finding in findings:
            if finding.path not in entries_by_path:
                file = self.files.setdefault(finding.path, BaselineFile([]))
                entries_by_path[finding.path] = {entry.fingerprint: entry for entry in file.findings}
            state: Literal["accepted", "dismissed"] = "dismissed" if finding.state == "dismissed" else "accepted"
            entry = BaselineEntry(finding.id, finding.rule, finding.fingerprint, state, finding.symbol, finding.reason)
            entries_by_path[finding.path][finding.fingerprint] = entry
        for path, entries in entries_by_path.items():
            sorted_entries = sorted(entries.values(), key=lambda entry: (entry.rule, entry.fingerprint))
            self.files[path] = BaselineFile(sorted_entries, minhashes.get(path) or self.files[path].minhash)

    def remove_entries(self, ids: set[str]) -> None:
        for file in self.files.values():
            file.findings = [entry for entry in file.findings if entry.id not in ids]

    def save(self, root: Path) -> None:
        files = {path: file for path, file in sorted(self.files.items()) if file.findings}
        text = msgspec.json.format(msgspec.json.encode(structs.replace(self, files=files)), indent=1)
        reject_symlink((root / PATH).parent)
        write_atomically(root / PATH, text + b"\n")


def load_baseline(root: Path) -> Baseline:
    if not (root / PATH).exists():
        return Baseline(VERSION)
    remedy = "Resolve any merge conflict in it, or delete it and run `upkeep accept`."
    try:
        data = msgspec.json.decode(read_text(root / PATH, MAX_BYTES))
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{PATH} cannot be read: {error}. {remedy}") from None
    if isinstance(data, dict):
        check_format_version(PATH, data.get("version"), VERSION, UsageError)
    return validate_config(data, Baseline, PATH)
