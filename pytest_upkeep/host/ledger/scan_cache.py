"""The ledger's cache of per-file results: the `scans` and `facts` tables."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import DecodeError, Raw, msgpack

from ...records import Scan
from .store import Ledger


class ScanResult(NamedTuple):
    path: str
    scan: Scan
    encoded_facts: bytes  # a MessagePack map from a fact's name to its value


def load_scans(ledger: Ledger) -> dict[str, Scan]:
    """Return the cached scans by path. Raise `DecodeError` if one is corrupt or from another release."""
    decode = msgpack.Decoder(Scan).decode
    return {path: decode(scan) for path, scan in ledger.execute_sql("SELECT path, scan FROM scans")}


def load_facts(ledger: Ledger) -> dict[str, dict[str, Raw]]:
    """Return each file's encoded facts by name, sorted by path. Raise `DecodeError` if a row is corrupt."""
    decode = msgpack.Decoder(dict[str, Raw]).decode
    return {path: decode(facts) for path, facts in ledger.execute_sql("SELECT path, facts FROM facts ORDER BY path")}


def find_excluded_paths(ledger: Ledger) -> set[str]:
    """Return the files that the last audit classified as generated or vendored."""
    # The substring test avoids decoding the scans of all other files.
    rows = ledger.execute_sql("SELECT path, scan FROM scans WHERE instr(scan, ?)", b"excluded")
    try:
        return {path for path, scan in rows if msgpack.decode(scan, type=Scan).role == "excluded"}
    except DecodeError:  # the next audit rebuilds the cache
        return set()


def save_scans(ledger: Ledger, results: Sequence[ScanResult]) -> None:
    ledger.execute_many("REPLACE INTO scans VALUES (?, ?)", [(path, msgpack.encode(scan)) for path, scan, _ in results])
    ledger.execute_many("REPLACE INTO facts VALUES (?, ?)", [(path, facts) for path, _, facts in results])


def delete_scans(ledger: Ledger, paths: Collection[str]) -> None:
    rows = [(path,) for path in paths]
    ledger.execute_many("DELETE FROM scans WHERE path = ?", rows)
    ledger.execute_many("DELETE FROM facts WHERE path = ?", rows)


def clear_scans(ledger: Ledger) -> None:
    ledger.execute_sql("DELETE FROM scans")
    ledger.execute_sql("DELETE FROM facts")
