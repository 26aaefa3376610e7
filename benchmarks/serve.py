"""The server's idle memory, its latency while a job runs, and a delivery stress test with kills. Linux only.

python benchmarks/serve.py [--deliveries 1000] [--pulls 100] [--kills 8] [--seed 1]

The server and its jobs are real. GitHub and the chat services are the tests' loopback fakes, and the model is a script.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import print_table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from fakes.agents import write_agent_script
from fakes.chats import CHAT_SECRETS, FEISHU_CHAT, FEISHU_USER, TELEGRAM_USER, serve_chat_services
from fakes.github import FakeGitHub, serve_github
from served import (
    PAGE_TOKEN,
    ServerProcess,
    create_comment_delivery,
    create_passing_pulls,
    run_delivery_stress_test,
    wait_until,
)
from support import NO_TIMEOUT, Repo

BUSY_AGENT = "def review():\n    while True:\n        pass\n"
REQUEST_COUNT = 300


def measure_latency(requests: list[Callable[[], tuple[int, str]]], expected_status: int) -> str:
    """Return the median, 99th-percentile and maximum milliseconds of `requests`. Each opens a new connection."""
    latencies = []
    for request in requests:
        start = time.perf_counter()
        response = request()
        latencies.append(1000 * (time.perf_counter() - start))
        if response[0] != expected_status:
            sys.exit(f"Expected HTTP {expected_status}, got {response}")
    return (
        f"{statistics.median(latencies):.1f} / {statistics.quantiles(latencies, n=100)[-1]:.1f} / {max(latencies):.1f}"
    )


def read_resident_megabytes(server: ServerProcess) -> str:
    status = Path(f"/proc/{server.process.pid}/status").read_text(encoding="utf-8")
    return f"{int(status.partition('VmRSS:')[2].split()[0]) / 1024:.0f}"


def measure_memory_and_latency(repo: Repo, github_server: FakeGitHub, pull: int, directory: Path) -> dict[str, str]:
    with serve_chat_services() as chats:
        flags = ["--backend=command", f"--command={write_agent_script(directory, BUSY_AGENT)}"]
        flags += [f"--telegram-user={TELEGRAM_USER}", f"--telegram-api={chats.url}", f"--feishu-api={chats.url}"]
        flags += [f"--feishu-user={FEISHU_USER}", f"--feishu-chat={FEISHU_CHAT}", "--feishu-app=cli_upkeep"]
        with ServerProcess(repo, directory, *flags, env=CHAT_SECRETS) as server:
            chats.post_feishu_message("/status")
            chats.wait_for_reply()
            chats.send_command("/status")
            for path in ("/", "/report"):
                server.send_request("GET", path, headers={"Authorization": f"Bearer {PAGE_TOKEN}"})
            rows = {"idle, after both chats and the dashboard were used, MB": read_resident_megabytes(server)}
            server.send_delivery("first", create_comment_delivery(github_server, pull, "/review"))
            wait_until(lambda: "In progress" in github_server.comments[pull][-1]["body"])
            bodies = [create_comment_delivery(github_server, pull, "/review") for _ in range(REQUEST_COUNT)]
            deliveries = [partial(server.send_delivery, str(number), body) for number, body in enumerate(bodies)]
            post_webhook = partial(server.send_request, "POST", "/webhook")
            scenarios = {
                "a new command": (deliveries, 202),
                "a duplicate": (deliveries, 200),
                "unsigned": ([partial(post_webhook, bodies[0])] * REQUEST_COUNT, 401),
                "malformed": ([partial(server.send_delivery, "bad", bodies[0][:-9])] * REQUEST_COUNT, 400),
                "oversized": ([partial(post_webhook, headers={"Content-Length": "25000000"})] * REQUEST_COUNT, 413),
            }
            rows |= {
                f"{label}, ms (median / p99 / max)": measure_latency(*scenario) for label, scenario in scenarios.items()
            }
            if server.read_jobs()[0]["state"] != "running":
                sys.exit("The job ended before the measurement was complete.")
            return rows | {"with those jobs queued, MB": read_resident_megabytes(server)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("deliveries", 1000), ("pulls", 100), ("kills", 8), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_path:
        scratch_directory = Path(temporary_path)
        isolated_env = {
            "PATH": os.environ["PATH"],
            "HOME": temporary_path,
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        os.environ.clear()  # so that no real service, setting or key is used
        os.environ.update(isolated_env)
        git_config = "[user]\nname = benchmark\nemail = benchmark@localhost\n[init]\ndefaultBranch = main\n"
        (scratch_directory / ".gitconfig").write_text(git_config, encoding="utf-8")
        repo = Repo.create(scratch_directory / "shop").commit({"app.py": NO_TIMEOUT})
        repo.record_audit()
        with serve_github(repo, scratch_directory / "origin.git") as github_server:
            os.environ.update(github_server.environment)
            busy_pull, *pulls = create_passing_pulls(repo, github_server, options.pulls + 1)
            rows = measure_memory_and_latency(
                repo, github_server, busy_pull, Path(tempfile.mkdtemp(dir=scratch_directory))
            )
            print_table("While a job runs", {"upkeep serve": rows})
            with ServerProcess(
                repo, scratch_directory, "--backend=command", f"--command={write_agent_script(scratch_directory)}"
            ) as server:
                failures, counts = run_delivery_stress_test(
                    server, github_server, pulls, options.deliveries, options.kills, options.seed, pause=0.1
                )
    counts |= {"kills": options.kills, "commands lost or duplicated": len(failures)}
    print_table("Killed during deliveries", {"upkeep serve": {row: f"{value:,}" for row, value in counts.items()}})
    print(*failures, sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
