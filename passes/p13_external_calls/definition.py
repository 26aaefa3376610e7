from pytest_upkeep.api import Pass, code_with

PASS = Pass(
    "p13",
    "external-calls",
    scope="code that calls out",
    applies=code_with(
        *("import requests", "requests.", "urlopen", "httpx", "aiohttp", "http.client", "import socket", "smtplib"),
        *("subprocess", "curl ", "wget ", "ssh ", "fetch(", "http.Get", "boto3"),
    ),
    brief="For each call that leaves the process, ask what happens if the other side hangs, refuses or answers with "
    "nonsense. Report waits with no deadline, answers used without checking their status, and retries with no limit or "
    "pause.",
)
