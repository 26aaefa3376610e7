"""The sandbox starts an interpreter that is reached through symlinks, and exposes nothing next to them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_upkeep.airlock.sandbox import providers, toolchain
from pytest_upkeep.host.git import Git
from pytest_upkeep.host.processes import ProcessLimits

PREFIX = Path(sys.base_prefix).resolve()
# Symlinks under the home directory, and the path of the interpreter.
LAYOUTS = {
    "pyenv": ({"versions/3": PREFIX}, "versions/3/bin/python3"),
    "uv": (
        {"uv/3.15.0": PREFIX, "uv/3.15": "3.15.0", "local/bin/python3": "../../uv/3.15/bin/python3"},
        "local/bin/python3",
    ),
    "homebrew": (
        {
            "disk/brew/Cellar/3.15": PREFIX,
            "disk/brew/opt/python": "../Cellar/3.15",
            "disk/brew/bin/python3": "../opt/python/bin/python3",
            "programs": "disk/brew/bin",
        },
        "programs/python3",
    ),
}


def create_symlinks(directory, symlinks):
    for name, target in symlinks.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).symlink_to(target)


def run_sandboxed(repo, mounts, *argv):
    with providers.temporary_directory() as tree, providers.temporary_directory() as home:
        spec = providers.SandboxSpec(tree, home, repo.root, mounts=list(mounts))
        result = providers.find_sandbox("bubblewrap").run(spec, argv, ProcessLimits(60))
        assert not any(path.is_symlink() for path in tree.rglob("*"))
    return result


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_venv_symlink", [False, True])
def test_virtual_environment_starts(repo, scratch_home, layout, is_venv_symlink):
    symlinks, interpreter = LAYOUTS[layout]
    create_symlinks(scratch_home, symlinks)
    canaries = [(scratch_home / name).with_name("canary") for name in symlinks]
    for canary in canaries:
        canary.write_text("private")
    venv = scratch_home / "environment" if is_venv_symlink else repo.root / ".venv"
    subprocess.run([scratch_home / interpreter, "-m", "venv", "--without-pip", venv], check=True)
    if is_venv_symlink:
        (repo.root / ".venv").symlink_to(venv)
    script = "import os, sqlite3, sys; print(sys.prefix != sys.base_prefix, any(map(os.path.exists, sys.argv[1:])))"
    mounts = toolchain.find_project_mounts(Git(repo.root))
    result = run_sandboxed(repo, mounts, ".venv/bin/python", "-c", script, *map(str, canaries))
    assert result.stdout == "True False\n", result.stderr


def test_symlink_to_home_directory_is_not_mounted(repo, scratch_home, tmp_path):
    (scratch_home / "canary").write_text("private")
    create_symlinks(tmp_path, {"tool/lib": scratch_home, "loop": "loop"})
    script = f"cat {tmp_path}/tool/lib/canary {scratch_home}/canary; echo started"
    assert (
        run_sandboxed(repo, [tmp_path / "tool/lib", tmp_path / "loop"], "/bin/sh", "-c", script).stdout == "started\n"
    )


@pytest.mark.skipif(not shutil.which("srt"), reason="srt is not on PATH")
def test_srt_follows_a_symlink_and_hides_its_siblings(repo, scratch_home):
    (scratch_home / "release/lib").mkdir(parents=True)
    (scratch_home / "release/lib/data").write_text("mounted\n")
    create_symlinks(scratch_home, {"versions/current": scratch_home / "release"})
    (scratch_home / "versions/private").mkdir()
    for canary in ("versions/canary", "versions/private/canary"):
        (scratch_home / canary).write_text("private\n")
    script = f"cd {scratch_home}/versions; cat current/lib/data canary private/canary"
    with providers.temporary_directory() as tree, providers.temporary_directory() as home:
        spec = providers.SandboxSpec(tree, home, repo.root, mounts=[scratch_home / "versions/current/lib"])
        result = providers.find_sandbox("srt").run(spec, ["/bin/sh", "-c", script], ProcessLimits(60))
    assert result.stdout == "mounted\n", result.stderr
