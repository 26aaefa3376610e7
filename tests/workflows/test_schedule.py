"""`upkeep schedule`. PATH contains only stubs of the scheduler programs, so the machine's schedulers are never used."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import NO_TIMEOUT, Repo

from pytest_upkeep.host.locks import acquire_lock
from pytest_upkeep.workflows.schedule.job import ScheduledJob, get_schedules_directory
from pytest_upkeep.workflows.schedule.recurrence import parse_recurrence
from pytest_upkeep.workflows.schedule.schedulers import SCHEDULERS

ANALYZE, CRONTAB, BWRAP, GIT = map(shutil.which, ("systemd-analyze", "crontab", "bwrap", "git"))
SPECIAL_ARGUMENTS = ("""50% "of" $HOME's `id` \\% \\\\ ${X} %h #é\\""", ";", "")
TOKEN = "ghp_" + "Zq3Vx8Lm2Kd9Rw5Tn7Yb4Hc6Fj1Ps0Ga8Ue3"


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / """my "re'po" 100% $HOME""")


@pytest.fixture(autouse=True)
def create_stub(tmp_path, monkeypatch):
    """Return a function that creates a stub program on PATH. Each stub appends its arguments to the file `calls`."""
    directory = tmp_path / "bin"
    directory.mkdir()
    (directory / "git").symlink_to(GIT)
    monkeypatch.setenv("PATH", f"{directory}:.:{directory}")

    def write_stub(name, script=""):
        (directory / name).write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n{script}\n')
        (directory / name).chmod(0o755)

    return write_stub


def parse_cron_command(line, *, unescapes_backslashes):
    """Return the command that cron passes to the shell for `line`. An unescaped % terminates it."""
    command = re.match(r"(?:\\.|[^%\\\n])*", line.split(" ", 5)[5])[0]
    escapable = "%\\" if unescapes_backslashes else "%"
    return re.sub(r"\\(.)", lambda match: match[1] if match[1] in escapable else match[0], command)


@pytest.mark.skipif(not ANALYZE, reason="needs systemd-analyze")
def test_systemd_parses_the_generated_units(repo, create_stub, scratch_home, tmp_path):
    create_stub("systemctl")
    args = ("--with=systemd", "--every=mon,Thursday", "--at=6:05", "audit", *SPECIAL_ARGUMENTS)
    printed = repo.run_in_process("schedule", "print", *args).out
    assert not (scratch_home / ".config").exists() and not (tmp_path / "calls").exists()
    assert repo.run_in_process("schedule", "install", *args).exit_code == 0
    service, timer = sorted((scratch_home / ".config/systemd/user").iterdir())
    assert service.read_text() in printed and timer.read_text() in printed
    assert f"--user enable {timer.name}\n--user restart {timer.name}" in (tmp_path / "calls").read_text()

    env = {"XDG_RUNTIME_DIR": str(tmp_path)}
    verified = repo.run(ANALYZE, "--user", "verify", service, timer, env=env)
    assert (verified.exit_code, verified.text) == (0, "")
    dump = repo.run(ANALYZE, "--user", "verify", service, timer, env=env | {"SYSTEMD_LOG_LEVEL": "debug"}).out
    assert "OnCalendar: Mon,Thu *-*-* 06:05:00" in dump
    parsed = shlex.split(re.search(r"Command Line: (/usr/bin/env .*)", dump)[1])
    arguments = [re.sub(r"\\([$`])", r"\1", argument).replace("$$", "$") for argument in parsed]  # systemd expands $$
    assert (
        tuple(arguments[-3:]) == SPECIAL_ARGUMENTS
        and f"--in={repo.root}" in arguments
        and f"PATH={tmp_path}/bin" in arguments
    )
    assert r"\$\$HOME" in dump

    assert repo.run_in_process("schedule", "remove", "audit").exit_code == 0
    assert (
        not service.exists() and not timer.exists() and repo.run_in_process("schedule", "list", "--json").json() == []
    )
    create_stub("systemctl", "echo Failed to connect to bus >&2; exit 1")
    failed = repo.run_in_process("schedule", "install", *args)
    assert failed.exit_code == 1 and "Failed to connect to bus" in failed.err and not list(service.parent.iterdir())


def test_launchd_schedules_of_several_repositories(repo, create_stub, scratch_home, tmp_path):
    create_stub("launchctl")
    other = Repo.create(tmp_path / "elsewhere" / repo.root.name)
    install = ("schedule", "install", "--with=launchd", "--every=12h")
    assert repo.run_in_process(*install, "audit", *SPECIAL_ARGUMENTS).exit_code == 0
    (path,) = (scratch_home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(path.read_bytes())
    assert agent["Label"] == path.stem and tuple(agent["ProgramArguments"][-3:]) == SPECIAL_ARGUMENTS
    assert agent["StartCalendarInterval"] == [{"Hour": 3, "Minute": 0}, {"Hour": 15, "Minute": 0}]
    assert f"bootstrap gui/{os.getuid()} {path}" in (tmp_path / "calls").read_text()

    assert "already runs" in repo.run_in_process(*install, "audit").err
    assert "Replaced audit" in repo.run_in_process(*install, "--name=audit", "upkeep", "audit").out
    assert other.run_in_process(*install, "audit").exit_code == 0
    (listed_job,) = repo.run_in_process("schedule", "list", "--json").json()
    assert (listed_job["command"], listed_job["state"]) == ("audit", "scheduled")
    assert len(repo.run_in_process("schedule", "list", "--all", "--json").json()) == 2
    assert "Did you mean 'audit'?" in repo.run_in_process("schedule", "remove", "audi").err
    assert other.run_in_process("schedule", "remove", listed_job["id"]).exit_code == 0
    assert not path.exists() and len(list(path.parent.iterdir())) == 1

    (record,) = get_schedules_directory().glob("*/job.json")
    record.write_text('{"version": 2}')
    assert "newer than the supported format" in other.run_in_process("schedule", "list").err


@pytest.mark.skipif(not (CRONTAB and BWRAP), reason="needs crontab and bubblewrap")
def test_real_crontab_preserves_the_users_lines(repo, create_stub, tmp_path):
    spool = tmp_path / "spool/cron/crontabs"
    spool.mkdir(parents=True)
    sandbox_command = (
        f"{BWRAP} --unshare-user --uid 0 --gid 0 --ro-bind / / --dev /dev --bind {tmp_path}/spool /var/spool"
    )
    create_stub("crontab", f'exec {sandbox_command} {CRONTAB} "$@"')
    install = ("schedule", "install", "--with=cron")
    assert repo.run_in_process(*install, "status").text.startswith("Installed") and list(spool.iterdir())
    user_lines = b"MAILTO=me\n\n# caf\xe9\n0 1 * * * echo upkeep\n"
    subprocess.run(["crontab", "-"], input=user_lines, check=True)
    assert repo.run_in_process("schedule", "list", "--json").json()[0]["state"] == "inactive"

    def read_crontab():
        return subprocess.run(["crontab", "-l"], capture_output=True, check=True).stdout

    for every in ("day", "20m"):
        assert repo.run_in_process(*install, f"--every={every}", "audit", *SPECIAL_ARGUMENTS).exit_code == 0
    assert read_crontab().startswith(user_lines + b"0,20,40 * * * * /usr/bin/env ") and read_crontab().count(b"\n") == 5
    assert repo.run_in_process("schedule", "remove", "audit").exit_code == 0 and read_crontab() == user_lines


def test_unreadable_crontab_is_not_overwritten(repo, create_stub, tmp_path):
    create_stub("crontab", "echo Permission denied >&2; exit 1")
    result = repo.run_in_process("schedule", "install", "--with=cron", "audit")
    assert result.exit_code == 1 and "Permission denied" in result.err
    assert set((tmp_path / "calls").read_text().split()) == {"-l"}


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("a %$\\'\"`#;*~é", max_size=8), min_size=1, max_size=5), st.booleans())
def test_arguments_round_trip_through_cron_and_the_shell(arguments, unescapes_backslashes):
    job = ScheduledJob("id", "name", "/", "cron", "day", "03:00", (), ("printf", "%s\\n", *arguments))
    command = parse_cron_command(
        SCHEDULERS["cron"].render_files(job)["crontab"], unescapes_backslashes=unescapes_backslashes
    )
    assert subprocess.check_output(["/bin/sh", "-c", command], text=True).split("\n")[:-1] == arguments


def test_scheduled_run_needs_no_login_shell_and_never_overlaps(repo, scratch_home, tmp_path, monkeypatch):
    repo.commit({"app.py": NO_TIMEOUT})
    env_file = tmp_path / "env"
    env_file.write_text('UPKEEP_REPORT = "../out"\n')
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("HTTPS_PROXY", "http://me:pw@127.0.0.1:1")
    monkeypatch.setenv("UPKEEP_COMPACT", "true")
    args = ("schedule", "print", "--with=cron", f"--env-file={env_file}", "audit", "-k", "p13")
    assert "chmod 600" in repo.run_in_process(*args).err
    env_file.chmod(0o600)
    printed = repo.run_in_process(*args)
    assert "runs without HTTPS_PROXY, GITHUB_TOKEN" in printed.err and "UPKEEP_COMPACT=true" in printed.out
    assert TOKEN not in printed.text and "me:pw" not in printed.text and "../out" not in printed.text

    def run_cron_command():
        command = parse_cron_command(printed.out, unescapes_backslashes=True)
        minimal_env = {"HOME": str(scratch_home), "PATH": "/nowhere"}
        return subprocess.run(
            ["/bin/sh", "-c", command], cwd="/", env=minimal_env, capture_output=True, text=True, check=False
        )

    directory = get_schedules_directory() / printed.out.split()[-1]
    result = run_cron_command()
    assert (
        result.returncode == 1
        and str(directory / "last.log") in result.stdout
        and (tmp_path / "out/junit.xml").exists()
    )
    assert "p13/no-timeout" in (directory / "last.log").read_text() and (directory / "ending").read_text() == "exit 1"
    with acquire_lock(directory / "run.lock"):
        result = run_cron_command()
    assert result.returncode == 0 and "skipped" in result.stdout and (directory / "ending").read_text() == "exit 1"


def test_scheduled_run_waits_for_the_repository_lock(repo):
    repo.write({"upkeep.toml": "lock-wait = 0\n"}).record_audit()
    conftest = "import filelock\nacquire = filelock.FileLock.acquire\n"
    conftest += "filelock.FileLock.acquire = lambda *a, **k: (print(k, flush=True), acquire(*a, **k))[1]\n"
    repo.write({".upkeep/conftest.py": conftest})
    assert repo.upkeep("schedule", "run", "job", f"--in={repo.root}", "--", "doctor").exit_code == 0
    assert "'timeout': 21600" in (get_schedules_directory() / "job/last.log").read_text()


@pytest.mark.parametrize(
    ("args", "expected_error"),
    [
        (["audit", "a\nb"], "line break"),
        (["audit", os.fsdecode(b"caf\xe9")], "control character"),
        (["audit", f"--upkeep-command=agent {TOKEN}"], "Argument 2 of the command contains a secret"),
        (["audit", "x" * 1000], "the limit is 990"),
        (["audti"], "Did you mean 'audit'?"),
        (["status", "--nope"], "No such option"),
        (["audit", "--bakend=codex"], "Did you mean '--backend'?"),
        (["audit", "--upkeep-deu"], "Did you mean '--upkeep-due'?"),
        (["ledger"], "needs a subcommand"),
        (["schedule", "list"], "cannot run `upkeep schedule`"),
        (["--every=7m", "audit"], "Use one of: 1m, 2m"),
        (["--every=0h", "audit"], "Use one of: 1h, 2h"),
        (["--every=often", "audit"], "Cannot run every"),
        (["--at=24:00", "audit"], "HH:MM"),
        (["--name=../x", "audit"], "not a valid schedule name"),
        (["--env-file=env", "audit"], "is in the repository"),
    ],
)
def test_invalid_schedule_is_rejected(repo, args, expected_error):
    result = repo.run_in_process("schedule", "install", "--with=cron", *args)
    assert (
        result.exit_code == 4
        and expected_error in result.err
        and TOKEN not in result.text
        and not get_schedules_directory().exists()
    )


def test_parse_recurrence():
    assert parse_recurrence("15m", "03:20") == ((5, 20, 35, 50), (), ())
    assert parse_recurrence("hour", "03:20") == ((20,), (), ())
    assert parse_recurrence("weekday", "18:30") == ((30,), (18,), (1, 2, 3, 4, 5))
    assert parse_recurrence("Sun, sat", "0:00") == ((0,), (0,), (0, 6))
