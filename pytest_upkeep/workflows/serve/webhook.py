"""Register the GitHub webhook, verify its deliveries and queue their jobs."""

import hmac
import re
import secrets
from collections.abc import Callable

import msgspec
from msgspec import Struct, structs

from ...errors import UpkeepError, UsageError
from ...host import credential_store
from ...host.github.client import GitHubClient
from ...host.github.models import GitHubComment, GitHubRepository, Issue
from .context import ServedRepository, ServerContext
from .job_queue import JobCommand, QueuedJob
from .workers import GITHUB_SERVICE

EVENT = "issue_comment"
COMMANDS: dict[str, JobCommand] = {"/review": "review", "/simplify": "simplify"}


class WebhookPayload(Struct):
    """The body of an `issue_comment` delivery."""

    action: str
    issue: Issue
    comment: GitHubComment
    repository: GitHubRepository

    @property
    def comment_text(self) -> str:
        return (self.comment.body or "").strip()


def handle_delivery(
    context: ServerContext, secret: str, get_header: Callable[[str, str], str], body: bytes
) -> tuple[int, str]:
    """Return the HTTP status and the reason, which GitHub shows with the delivery. Makes no network request."""
    if not secret:
        return 503, "There is no webhook secret. Run `upkeep serve register`, and restart the server."
    expected_signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    if not hmac.compare_digest(expected_signature.encode(), get_header("X-Hub-Signature-256", "").encode()):
        return 401, "The signature is missing or invalid. Give GitHub and the server the same secret."
    event = get_header("X-GitHub-Event", "")
    delivery_id = get_header("X-GitHub-Delivery", "")
    if not event or not re.fullmatch(r"[!-~]{1,100}", delivery_id):
        return 400, "A delivery needs the headers X-GitHub-Event and X-GitHub-Delivery."
    if event != EVENT:
        return 200, f"Ignored: only {EVENT} is handled."
    try:
        payload = msgspec.json.decode(body, type=WebhookPayload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return 400, f"This is not the JSON of an {EVENT}: {error}. Set the hook's content type to application/json."
    if reason := _get_ignore_reason(payload):
        return 200, f"Ignored: {reason}."
    if payload.comment.id < 1 or payload.issue.number < 1:
        return 400, "The comment has no id, or the pull request has no number."
    return _enqueue_command(context, delivery_id, payload)


def _get_ignore_reason(payload: WebhookPayload) -> str:
    """Return why `payload` requests no job, or "" if it requests one."""
    if payload.action != "created" or payload.comment_text not in COMMANDS:
        return f"it is not a new comment that contains only {' or '.join(COMMANDS)}"
    if payload.issue.pull_request is None or payload.issue.state != "open":
        return "it is not on an open pull request"
    if not payload.comment.is_by_maintainer or payload.comment.is_by_bot:
        return "its author is not an owner, a member or a collaborator"
    return ""


def _enqueue_command(context: ServerContext, delivery_id: str, payload: WebhookPayload) -> tuple[int, str]:
    """Queue the comment's command and a reaction that acknowledges it. Return the HTTP status and reason."""
    full_name = payload.repository.full_name.lower()
    repository = _find_repository(context, full_name)
    if not repository:
        return 404, "That repository is not served here. Add it with --repo, or fix its remote if it was renamed."
    comment = payload.comment
    job = QueuedJob(
        repository=repository.root,
        command=COMMANDS[payload.comment_text],
        argument=str(payload.issue.number),
        service=GITHUB_SERVICE,
        reply_to=str(comment.id),
        user=comment.author,
    )
    # The signature does not cover `delivery_id`, so deduplicate by the comment too.
    deduplication_keys = (f"delivery {delivery_id}", f"comment {full_name} {comment.id}")
    try:
        queued_jobs = context.queue.enqueue_jobs(deduplication_keys, job, structs.replace(job, command="react"))
    except UpkeepError as error:
        context.log_message(f"A delivery was rejected. {error}")
        return 503, "The job cannot be queued. See the server's log, then redeliver it."
    if not queued_jobs:
        return 200, "Ignored: it is a duplicate delivery."
    return 202, f"Queued as job {queued_jobs[0].id}."


def _find_repository(context: ServerContext, full_name: str) -> ServedRepository | None:
    for repository in context.repositories:
        if repository.github and repository.github.name.lower() == full_name:
            return repository
    return None


def register_webhook(github: GitHubClient, url: str) -> bool:
    """Create or update the webhook. Return whether a secret was generated; it is stored before it is sent."""
    if not re.fullmatch(r"https://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise UsageError("Give the https address at which GitHub can reach the server: https://HOST/webhook")
    stored_secret = credential_store.get_credential("webhook")
    github.upsert_webhook(url, stored_secret or _generate_secret(), [EVENT])
    return not stored_secret


def _generate_secret() -> str:
    """Generate a webhook secret, and store it in the keyring."""
    secret = secrets.token_hex(32)
    try:
        credential_store.store_credential("webhook", secret)
    except credential_store.KeyringUnavailableError:
        variable = credential_store.CREDENTIAL_VARIABLES["webhook"]
        remedy = f"Set {variable} to a long random string, here and for the server."
        raise UsageError(f"There is no keyring in which to store a new secret. {remedy}") from None
    return secret
