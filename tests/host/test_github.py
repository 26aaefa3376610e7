"""The GitHub client, against a fake server on loopback."""

import random
import re
import time

import pytest
from fakes.github import ACTIONS_BOT
from markdown_it import MarkdownIt

from pytest_upkeep.errors import UsageError
from pytest_upkeep.host.git import Git
from pytest_upkeep.host.github import text
from pytest_upkeep.host.github.api import GitHubError
from pytest_upkeep.host.github.client import GitHubClient
from pytest_upkeep.host.github.remote import PushConflictError, find_remote


@pytest.fixture
def client(github_server, repo):
    return GitHubClient(Git(repo.root))


@pytest.fixture(autouse=True)
def retry_delays(monkeypatch):
    """Record the delays between retries instead of sleeping."""
    delays = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": delays.append}))
    return delays


def test_pull_request_reviews_checks_and_statuses_are_read(github_server, repo, client):
    repo.commit({"a.txt": "a"})
    head = github_server.push("topic")
    number = github_server.add_pull("topic", draft=True)["number"]
    github_server.add_review(number, "Hm", "CHANGES_REQUESTED")
    github_server.add_review_comment(number, "Why?", "a.txt")
    job = github_server.add_check(head, conclusion="failure", log="boom")
    github_server.add_status(head, state="pending")
    github_server.add_status(head)
    pull_request = client.get_pull_request(number)
    assert (pull_request.head.sha, pull_request.draft, pull_request.is_from_fork) == (head, True, False)
    assert client.list_pull_requests(branch="topic") == [pull_request]
    assert not client.list_pull_requests(branch="other")
    assert not list(client.list_issues())
    assert [review.state for review in client.list_reviews(number)] == ["CHANGES_REQUESTED"]
    assert [comment.path for comment in client.list_review_comments(number)] == ["a.txt"]
    assert [check_run.conclusion for check_run in client.list_check_runs(head)] == ["failure"]
    assert [status.state for status in client.list_commit_statuses(head)] == ["success"]
    assert (client.get_job_log(job["id"]), client.get_job_log(1)) == ("boom", "")


@pytest.mark.parametrize("login", ["keeper", ACTIONS_BOT])
def test_upsert_edits_own_comment_and_ignores_forged_marker(github_server, client, login):
    github_server.login = login
    github_server.add_issue("Bug")
    github_server.add_comment(1, "<!-- upkeep:1 progress -->\nMine", user="stranger")
    github_server.inject_fault("POST", "comments", 0, done=True)
    for body in ("Working", "Done", "Done"):
        comment = client.upsert_comment(1, "progress", body)
    assert [stored["body"].split()[-1] for stored in github_server.comments[1]] == ["Mine", "Done"]
    assert [method for method, _ in github_server.writes] == ["POST", "PATCH"]
    client.add_reaction(comment.id, "eyes")
    client.add_reaction(comment.id, "eyes")
    assert github_server.reactions == [(comment.id, "eyes")]


def test_webhook_is_updated_instead_of_duplicated(github_server, client):
    for events in (["push"], ["issues"]):
        client.upsert_webhook("https://example.invalid/hook", "made-up", events)
    assert [webhook.events for webhook in client.list_webhooks()] == [["issues"]]


def test_pagination_reads_every_page_despite_transient_errors(github_server, client):
    for number in range(205):
        github_server.add_issue(f"Bug {number}")
    github_server.inject_fault("GET", "issues$", times=2)
    assert [issue.number for issue in client.list_issues()] == list(range(1, 206))


@pytest.mark.parametrize("takes_effect", [True, False])
def test_retried_create_makes_no_duplicate(github_server, client, takes_effect):
    github_server.inject_fault("POST", "issues", done=takes_effect)
    assert client.create_issue("key", "Title", "Body").number == 1
    assert len(github_server.issues) == 1


def test_rate_limits_are_retried_or_reported(github_server, client, retry_delays):
    github_server.add_issue("Bug")
    github_server.inject_fault("GET", "issues", 429, headers={"Retry-After": 7})
    github_server.inject_fault("GET", "issues", 403, message="You have exceeded a secondary rate limit.")
    assert client.get_issue(1).title == "Bug"
    assert retry_delays == [7, 60]
    exhausted_headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000}
    github_server.inject_fault("GET", "issues", 403, message="API rate limit exceeded", headers=exhausted_headers)
    with pytest.raises(GitHubError, match=r"run again after \d\d:\d\d"):
        client.get_issue(1)
    github_server.inject_fault(
        "GET", "issues", 403, message="Not accessible", headers={"X-Accepted-GitHub-Permissions": "issues=read"}
    )
    with pytest.raises(GitHubError, match="this permission: issues=read"):
        client.get_issue(1)
    assert retry_delays == [7, 60]


def test_push_requires_its_lease_and_changes_no_local_ref(github_server, repo, client):
    first, second, third = (repo.commit({"a.txt": content}).git("rev-parse", "HEAD").strip() for content in "abc")
    refs = repo.git("for-each-ref")
    client.remote.push_commit(first, "topic")
    client.remote.push_commit(first, "topic")
    client.remote.push_commit(second, "topic", lease=first)
    for lease in (first, ""):
        with pytest.raises(PushConflictError):
            client.remote.push_commit(third, "topic", lease)
    concurrent_commit = github_server.git("commit-tree", "-m", "Theirs", "-p", second, f"{second}^{{tree}}")
    github_server.git("update-ref", "refs/heads/topic", concurrent_commit)
    assert client.remote.fetch_branch("topic") == concurrent_commit
    assert client.remote.has_commit(concurrent_commit)
    assert repo.git("for-each-ref") == refs


def test_repository_comes_from_a_remote_and_token_from_gh_cli(repo, tmp_path, monkeypatch):
    gh = tmp_path / "gh"
    gh.write_text('#!/bin/sh\necho "made-up-for-$4"\n')
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    repo.git("remote", "add", "origin", "https://example.invalid/acme/shop")
    with pytest.raises(UsageError, match="GITHUB_REPOSITORY"):
        find_remote(Git(repo.root))
    monkeypatch.setenv("GITHUB_API_URL", "https://example.invalid/api/v3")
    for url_prefix in ("git@example.invalid:", "ssh://git@example.invalid:22/", "https://me@example.invalid/"):
        repo.git("remote", "set-url", "origin", f"{url_prefix}acme/shop.js.git")
        remote = find_remote(Git(repo.root))
        assert (remote.name, remote.token) == ("acme/shop.js", "made-up-for-example.invalid")


def test_sanitized_markdown_has_no_mention_html_or_local_path():
    fragments = ["@owner", "#12", "&#64;owner", "\\@owner", "<img src=x>", "<!--", "![a](b)", "/home/someone/x.py"]
    fragments += ["```", "\n```\n", "\n```py\n", "~~~", "`", "\n", "\r", " ", "    ", "> ", "- ", "\\", "word"]
    generator = random.Random(0)
    markdown = MarkdownIt()
    for _ in range(500):
        sanitized = text.sanitize_markdown("".join(generator.choices(fragments, k=10)).replace("/home", " /home"))
        html_outside_code = re.sub(r"(?s)<code.*?</code>", "", markdown.render(sanitized))
        assert not re.search(r"@owner|#12|<img|<!--", html_outside_code), sanitized
        assert "/home/" not in sanitized, sanitized
