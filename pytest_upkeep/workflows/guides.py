"""Guidance for a role, read from a repository file that can be pinned by hash and by review date."""

from datetime import date
from hashlib import sha256
from pathlib import Path

from ..airlock.review.context import MAX_GUIDANCE_SIZE
from ..airlock.sandbox.tree_copy import build_exclusion_matcher
from ..config_files import read_text
from ..errors import UsageError
from ..settings import GuideSettings, Settings


def read_guides(root: Path, settings: Settings) -> dict[str, str]:
    """Return the guide text by role. Raise `UsageError` if a guide differs from its `sha256` or has expired."""
    return {role: _read_guide(root.resolve(), settings, role, guide) for role, guide in settings.guides.items()}


def _read_guide(root: Path, settings: Settings, role: str, guide: GuideSettings) -> str:
    path = root / guide.file
    subject = f"The guide for {role}, {guide.file},"
    if not path.is_file() or path.resolve() != path or not path.is_relative_to(root):
        raise UsageError(f"{subject} is not a regular file of the repository. Correct [guides.{role}].")
    relative_path = path.relative_to(root)
    is_excluded = build_exclusion_matcher(settings)
    if ".git" in relative_path.parts or is_excluded(relative_path.as_posix()):
        raise UsageError(f"{subject} is excluded from model input. Set `file` to another path.")
    text = read_text(path, MAX_GUIDANCE_SIZE)
    if guide.sha256:
        actual_digest = sha256(path.read_bytes()).hexdigest()
        if actual_digest != guide.sha256.lower():
            remedy = f'Review it, then set sha256 = "{actual_digest}".'
            raise UsageError(f"{subject} has changed since it was pinned. {remedy}")
    if guide.max_age_days:
        remedy = f"Review it, then set reviewed = {date.today()}."
        if not guide.reviewed:
            raise UsageError(f"{subject} has max-age-days but no `reviewed` date. {remedy}")
        age_days = (date.today() - guide.reviewed).days
        if age_days > guide.max_age_days:
            raise UsageError(
                f"{subject} was reviewed {age_days} days ago, but max-age-days is {guide.max_age_days}. {remedy}"
            )
    return text.strip()
