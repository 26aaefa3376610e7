"""Kill a process at random times while it applies a patch, and check each recovery. Prints the counts as JSON.

Run it in a repository. It is a separate program, so that each child is a cheap fork of a process without threads.
"""

import json
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from pytest_upkeep.audit.workspace import open_workspace
from pytest_upkeep.host.backup_store import BackupStore
from pytest_upkeep.repair import patch_application
from pytest_upkeep.repair.patch import Change

ROOT = Path.cwd()
OLD = {f"part{index % 3}/file{index}.txt": (b"old %d " % index * 300 + b"\n") * 10 for index in range(4)}
NEW = {path: data.replace(b"old", b"newer") for path, data in list(OLD.items())[1:]} | {"added/file.txt": b"added\n"}
PATCH = tuple(Change(path, OLD.get(path), NEW.get(path)) for path in sorted(OLD | NEW))
STAGES = ("backup", "apply", "finished")


def read_tree():
    files = (file for directory in ROOT.glob("[!.]*/") for file in directory.rglob("*"))
    return {str(file.relative_to(ROOT)): file.read_bytes() for file in files}


def reset_tree(backup_store):
    for directory in (*ROOT.glob("[!.]*/"), *backup_store.directory.glob("*/")):
        shutil.rmtree(directory)
    for path, content in OLD.items():
        (ROOT / path).parent.mkdir(exist_ok=True)
        (ROOT / path).write_bytes(content)


def apply_patch(workspace, backup_store):
    patch_application.apply_to_work_tree(workspace.settings, workspace.root, workspace.run_state, backup_store, PATCH)


def apply_in_child(workspace, backup_store, kill_stage=None, delay=0):
    """Apply the patch in a child that dies `delay` seconds into `kill_stage`. Return each stage's start time."""
    reset_tree(backup_store)
    read_descriptor, write_descriptor = os.pipe()
    apply_with_journal = patch_application._apply_with_journal

    def enter_stage(stage):
        os.write(write_descriptor, f"{stage} {time.perf_counter()}\n".encode())
        if stage == kill_stage:  # an unhandled SIGALRM is as abrupt as SIGKILL, and the kernel sends it on time
            signal.setitimer(signal.ITIMER_REAL, delay)

    def apply_and_report_stages(*args):
        enter_stage("apply")
        apply_with_journal(*args)
        enter_stage("finished")

    child_pid = os.fork()
    if child_pid == 0:
        try:
            patch_application._apply_with_journal = apply_and_report_stages
            enter_stage("backup")
            apply_patch(workspace, backup_store)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(write_descriptor)
    with open(read_descriptor) as pipe:
        start_times = {stage: float(timestamp) for stage, timestamp in map(str.split, pipe)}
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    assert exit_code == -signal.SIGALRM or (exit_code == 0 and "finished" in start_times), exit_code
    return start_times


def check_recovery(workspace, backup_store):
    """Assert that recovery restores a consistent tree. Return whether the patch was partly applied before it."""
    contents = read_tree()
    for change in PATCH:
        assert contents.get(change.path) in (change.before, change.after), f"{change.path} is lost or half-written"
    backups, unreadable = backup_store.list_backups()
    backup_contents = {backup.path: backup_store.read_backup(backup) for backup in backups}
    assert not unreadable
    assert all(content == OLD.get(path) for path, content in backup_contents.items())
    assert contents == OLD or len(backup_contents) == len(PATCH), "a write preceded its backup"
    assert all(gate.open for gate in patch_application.check_recovery_gate(workspace.run_state))
    assert read_tree() in (OLD, NEW)
    assert not (workspace.run_state.directory / patch_application.JOURNAL_FILE_NAME).exists()
    return {path: content for path, content in contents.items() if path in OLD | NEW} not in (OLD, NEW)


def main(kill_count):
    os.fsync = lambda descriptor: None  # it dominates the run time, and matters only in a power failure
    workspace = open_workspace(ROOT, {"lock-wait": 0})
    backup_store = BackupStore(ROOT, workspace.settings)
    reset_tree(backup_store)
    apply_patch(workspace, backup_store)  # imports everything that the children need
    samples = [apply_in_child(workspace, backup_store) for _ in range(9)]
    durations = {start: min(sample[end] - sample[start] for sample in samples) for start, end in pairwise(STAGES)}
    generator = random.Random(0)
    counts = Counter()
    while counts["backup"] + counts["apply"] < kill_count:
        stage = "backup" if counts["backup"] < counts["apply"] else "apply"
        *_, last_stage = apply_in_child(workspace, backup_store, stage, generator.uniform(1e-6, durations[stage] * 1.3))
        counts[last_stage] += 1
        counts["partly-applied"] += check_recovery(workspace, backup_store)
    print(json.dumps(counts))


if __name__ == "__main__":
    main(int(sys.argv[1]))
