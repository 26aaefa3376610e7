"""Finding the GitHub repository of a checkout, and fetching from and pushing to it."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ...errors import UsageError
from ..credential_store import format_credential_hint, get_credential
from ..git import Git, GitError, run_git
from ..processes import ProcessLimits, run_process

PUBLIC_API_URL = "https://api.github.com"
GH_CLI_TIMEOUT = 10
_REPOSITORY_NAME = r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+?"
_REMOTE_URL = rf"(?:[a-z+]+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+/|[:/])(?P<name>{_REPOSITORY_NAME})(?:\.git)?/?"
_CREDENTIAL_HELPER = '!f() { echo username=x-access-token; echo "password=$UPKEEP_GIT_PASSWORD"; }; f'


class PushConflictError(GitError):
    """The remote branch is no longer at the expected commit. The concurrent push is not overwritten."""


@dataclass(frozen=True)
class GitHubRemote:
    """Fetches and pushes commits by id, so that no ref in the user's repository changes."""

    git: Git
    url: str  # of the git remote; empty if there is none
    api_url: str
    name: str  # owner/repository
    token: str = field(repr=False)

    def resolve_ref(self, ref: str) -> str:
        """Return the remote's commit for the full `ref`, such as refs/heads/main, or "" if it does not exist."""
        rows = (line.split() for line in self._run_git("ls-remote", "--", self.url, ref).splitlines())
        return next((row[0] for row in rows if row[1] == ref), "")

    def fetch_commits(self, *commits: str) -> None:
        """Fetch those of `commits` that are not in the local object store."""
        if missing_commits := [commit for commit in commits if not self.has_commit(commit)]:
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
            self._run_git("fetch", *options, "--", self.url, *missing_commits)

    def has_commit(self, commit: str) -> bool:
        """Return whether `commit` is in the local object store."""
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}")
        return bool(self.git.text(*arguments, ok=(0, 1)))

    def fetch_branch(self, branch: str) -> str:
        """Fetch the head commit of `branch`, and return its id."""
        commit = self.resolve_ref(f"refs/heads/{branch}")
        if not commit:
            raise GitError(f"{self.name} has no branch {branch}. Push it first.")
        self.fetch_commits(commit)
        return commit

    def push_commit(self, commit: str, branch: str, lease: str = "") -> None:
        """Set the remote `branch` to `commit` if it is at the commit `lease` or, with no `lease`, does not exist."""
        if not commit:
            raise ValueError("commit must not be empty: the push would delete the branch")
        ref = f"refs/heads/{branch}"
        options = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={ref}:{lease}")
        try:
            self._run_git("push", "--quiet", *options, "--", self.url, f"{commit}:{ref}")
        except GitError:
            remote_commit = self.resolve_ref(ref)
            if remote_commit == lease:
                raise
            if remote_commit != commit:
                message = f"A concurrent push changed the branch {branch}, and was not overwritten."
                raise PushConflictError(message) from None

    def _run_git(self, *args: str) -> str:
        if not self.url:
            raise UsageError(f"This repository has no remote for {self.name}. Add one with `git remote add origin`.")
        # The empty value disables the user's credential helpers for this host. Git would store the token in them.
        helper_key = f"credential.https://{_get_web_host(self.api_url)}.helper"
        config = (f"{helper_key}=", f"{helper_key}={_CREDENTIAL_HELPER}", "core.hooksPath=/dev/null")
        options = [argument for setting in config for argument in ("-c", setting)]
        try:
            output = run_git(self.git.root, *options, *args, env={"UPKEEP_GIT_PASSWORD": self.token})
        except GitError as error:
            message_without_userinfo = re.sub(r"//[^/@\s]+@", "//", str(error))
            raise GitError(message_without_userinfo.replace("git -c", f"git {args[0]}", 1)) from None
        return output.decode(errors="replace")


def find_remote(git: Git) -> GitHubRemote:
    """Return the repository that GITHUB_API_URL and GITHUB_REPOSITORY name, else the first remote on GitHub."""
    api_url = _get_api_url()
    name = os.environ.get("GITHUB_REPOSITORY", "")
    if name and not re.fullmatch(_REPOSITORY_NAME, name, re.ASCII):
        raise UsageError(f"GITHUB_REPOSITORY is {name!r}. Set it to OWNER/NAME.")
    urls = _list_remote_urls(git)
    # The host comes from the API URL, so a token is never sent to a host that only a remote names.
    host = _get_web_host(api_url)
    for url in urls:
        match = re.fullmatch(_REMOTE_URL, url, re.ASCII)
        if not match:
            continue
        if name and match["name"].lower() == name.lower():
            return GitHubRemote(git, url, api_url, name, _get_token(api_url))
        if not name and match["host"].lower() in (host, f"ssh.{host}"):
            return GitHubRemote(git, url, api_url, match["name"], _get_token(api_url))
    if not name:
        hint = "Set GITHUB_REPOSITORY to OWNER/NAME and, for GitHub Enterprise, GITHUB_API_URL."
        raise UsageError(f"No remote of this repository is on {host}. {hint}")
    return GitHubRemote(git, urls[0] if urls else "", api_url, name, _get_token(api_url))


def _list_remote_urls(git: Git) -> list[str]:
    """Return the URL of each remote, `origin` first."""
    fields = git.read_fields("config", "-z", "--get-regexp", r"^remote\..*\.url$", allowed_exit_codes=(0, 1))
    entries = [entry.split(r"\x0a", maxsplit=1) for entry in fields]  # an escaped newline ends the key
    entries.sort(key=lambda entry: entry[0] != "remote.origin.url")
    return [entry[-1] for entry in entries]


def _get_api_url() -> str:
    api_url = os.environ.get("GITHUB_API_URL", "").rstrip("/") or PUBLIC_API_URL
    if not re.fullmatch(r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1|\[::1\]))(:\d+)?(/[\w/.-]*)?", api_url):
        raise UsageError("GITHUB_API_URL must be an https URL, such as https://HOST/api/v3.")
    return api_url


def _get_web_host(api_url: str) -> str:
    return (urlsplit(api_url).hostname or "").removeprefix("api.")


def _get_token(api_url: str) -> str:
    host = _get_web_host(api_url)
    token = get_credential("github") or os.environ.get("GH_TOKEN", "").strip() or _get_gh_cli_token(host)
    if not token:
        raise UsageError(f"There is no GitHub token. {format_credential_hint('github')} `gh auth login` also works.")
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"The GitHub token contains spaces or invalid characters. {format_credential_hint('github')}")
    return token


def _get_gh_cli_token(host: str) -> str:
    executable = shutil.which("gh")
    if not executable:
        return ""
    argv = [executable, "auth", "token", "--hostname", host]
    result = run_process(argv, ProcessLimits(GH_CLI_TIMEOUT), cwd=Path("/"), env=os.environ)
    return result.stdout.strip() if result.exit_code == 0 else ""
