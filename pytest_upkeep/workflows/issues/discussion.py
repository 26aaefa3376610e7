"""An issue and its comments. Stages store their state in the comments, so any machine can run the next stage."""

from typing import Literal

from ...host.github.client import GitHubClient
from ...host.github.models import GitHubComment, Issue
from ...host.paths import compute_digest
from ...host.secret_detection import mask_secrets
from .finding_issue import FindingMarker

IssueStage = Literal["combined", "comment", "review", "apply"]

MAX_PROPOSALS = 3  # for one revision of an issue, unless a maintainer comments
MAX_COMMENTS = 20
MAX_POST_LENGTH = 12_000  # characters of one post in a prompt


def _get_post_text(post: Issue | GitHubComment) -> str:
    """Return the body of `post`, masked, truncated and without its marker line."""
    body = mask_secrets(post.body or "", path="issue.md")
    if post.marker:
        body = body.partition("\n")[2]
    return body[:MAX_POST_LENGTH]


class IssueDiscussion:
    """A snapshot of `issue` with its latest proposal and review. Each `*_key` is the marker of a new comment."""

    def __init__(self, github: GitHubClient, issue: Issue) -> None:
        self.issue = issue
        self.number = issue.number
        self.issue_digest = compute_digest(issue.title, issue.body or "")[:12]
        comments = github.list_comments(issue.number)
        stage_comments = [comment for comment in comments if comment.marker and github.is_trusted_post(comment)]
        user_comments = [comment for comment in comments if not comment.marker]
        self.finding_marker = FindingMarker.from_trusted_issue(issue, github)
        self._maintainer_comments = list(filter(github.is_maintainer_post, user_comments))
        # Comments by third parties are excluded: the maintainer who approved the issue may never have read them.
        self._relevant_comments = [
            comment
            for comment in user_comments
            if comment in self._maintainer_comments or (issue.author and comment.author == issue.author)
        ]
        self._has_open_question = any(comment.marker == self.question_key for comment in stage_comments)

        proposal_prefix = f"proposal {self.issue_digest} "
        proposals = [comment for comment in stage_comments if comment.marker.startswith(proposal_prefix)]
        self._proposal_count = len(proposals)
        self.proposal = proposals[-1] if proposals else None

        review_prefix = self.get_review_key("")
        reviews = [comment for comment in stage_comments if comment.marker.startswith(review_prefix)]
        self._review = reviews[-1] if proposals and reviews else None
        self._verdict = self._review.marker.rpartition(" ")[2] if self._review else ""

    @property
    def proposal_key(self) -> str:
        return f"proposal {self.issue_digest} {self._proposal_count + 1}"

    @property
    def question_key(self) -> str:
        return f"blocked {self.input_digest[:12]}"

    def get_review_key(self, verdict: str) -> str:
        """Return the marker of a review. It includes the proposal's digest, so an edit invalidates the review."""
        proposal_body = self.proposal.body if self.proposal else None
        return f"review {compute_digest(proposal_body or '')[:12]} {verdict}"

    @property
    def input_digest(self) -> str:
        """A digest that changes when a maintainer comments or the issue is edited."""
        return compute_digest(self.issue_digest, *(comment.body or "" for comment in self._maintainer_comments))

    @property
    def transcript(self) -> str:
        """The issue, its relevant comments, the proposal and the review, as text for a prompt."""
        parts = [f"Title: {self.issue.title}\n\n{_get_post_text(self.issue)}"]
        for comment in self._relevant_comments[-MAX_COMMENTS:]:
            author = "A maintainer" if comment in self._maintainer_comments else "The reporter"
            parts.append(f"{author} adds:\n{_get_post_text(comment)}")
        parts += [_get_post_text(comment) for comment in (self.proposal, self._review) if comment]
        return "\n\n".join(parts)

    def is_stage_complete(self, stage: IssueStage) -> bool:
        """Return whether `stage` has posted its comment for the current revision of the issue."""
        if stage == "comment":
            is_revision_requested = self._verdict == "continue" and self._proposal_count < MAX_PROPOSALS
            has_new_feedback = self._verdict != "done" and self._is_review_answered
            return bool(self.proposal) and not is_revision_requested and not has_new_feedback
        return stage == "review" and bool(self._review)

    def get_blocking_reason(self, stage: IssueStage) -> str:
        """Return the unmet precondition of `stage`, or an empty string if it can run."""
        if stage in ("review", "apply") and not self.proposal:
            return "it has no proposal yet (--stage comment)"
        if stage == "apply" and self._verdict != "done":
            return "its review did not approve it" if self._review else "it has no review yet (--stage review)"
        needs_answer = self._has_open_question or (self._verdict == "blocked" and not self._is_review_answered)
        if stage in ("combined", "apply") and needs_answer:
            return "it waits for a maintainer's answer"
        return ""

    @property
    def _is_review_answered(self) -> bool:
        if not self._review:
            return False
        return any(comment.id > self._review.id for comment in self._maintainer_comments)
