"""The files that a pull request changes, and the findings that it introduces."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from msgspec import structs

from ...airlock.sandbox.tree_copy import build_exclusion_matcher
from ...audit.runner import Audit
from ...errors import UsageError
from ...host.git import Git, GitError, run_git
from ...host.github.models import PullRequest
from ...host.paths import unescape_path
from ...records import REPOSITORY, Finding, Verdict
from ...repair.patch import Change, format_masked_diff
from ..clone import acquire_clone
from ..workflow import Workflow

MAX_DIFF_LENGTH = 30_000  # characters, for one file


def find_changed_paths(git: Git, pull: PullRequest) -> tuple[str, dict[str, str]]:
    """Return the merge base, and a map from each changed path to its path there ("" for an added file)."""
    try:
        merge_base = git.text("merge-base", pull.base.sha, pull.head.sha)
    except GitError:
        remedy = "If this clone is shallow, run `git fetch --unshallow` (in CI, `fetch-depth: 0`)."
        raise UsageError(f"The pull request's base and head have no merge base in this clone. {remedy}") from None
    fields = iter(git.read_fields("diff", "-z", "--name-status", "--find-renames", merge_base, pull.head.sha, "--"))
    old_paths = {}
    for status in fields:
        old_path = next(fields)
        new_path = next(fields) if status.startswith("R") else old_path
        old_paths[new_path] = "" if status == "A" else old_path
    return merge_base, old_paths


class PullRequestChanges:
    """Compares the audit of the head of `pull` with the audit of its merge base.

    `clone` holds the head until the run ends. No code in it is run, and no configuration is read from it.
    """

    def __init__(self, workflow: Workflow, pull: PullRequest) -> None:
        # Only new findings remain after the subtraction, and a new hardening finding fails.
        workspace = replace(workflow.workspace, configuration=workflow.workspace.configuration.override(strict=True))
        run_state = workspace.run_state
        self._git = workspace.git
        self._head = pull.head.sha
        self._is_excluded = build_exclusion_matcher(workspace.settings)
        self._merge_base, self._old_paths = find_changed_paths(self._git, pull)
        self.paths = list(self._old_paths)
        with acquire_clone(run_state.work_directory, self._git, self._merge_base) as base_clone:
            base_workspace = workspace.with_tree(base_clone.git)
            base_verdicts = _collect_verdicts(Audit(base_workspace, workflow.pass_registry))
        base_counts = Counter(_get_comparison_key(finding) for verdict in base_verdicts for finding in verdict.findings)
        self.clone = run_state.resources.enter_context(acquire_clone(run_state.work_directory, self._git, self._head))
        self.audit = Audit(base_workspace.with_tree(self.clone.git), workflow.pass_registry)
        self.check_verdicts = self._subtract_findings(base_counts)

    def _subtract_findings(self, base_counts: Counter[Hashable]) -> list[Verdict]:
        """Return the head's verdicts without the findings in `base_counts`, which is decremented.

        Unchanged files are matched first, so that a copied defect is attributed to the copy.
        """
        verdicts = []
        for verdict in sorted(_collect_verdicts(self.audit), key=lambda verdict: verdict.path in self._old_paths):
            new_findings = []
            for finding in verdict.findings:
                key = _get_comparison_key(finding)
                base_counts[key] -= 1
                if base_counts[key] < 0 and (finding.fails or finding.path in self._old_paths):
                    new_findings.append(finding)
            is_repository_error = verdict.path == REPOSITORY and verdict.outcome == "error"
            if new_findings or verdict.path in self._old_paths or is_repository_error:
                verdicts.append(structs.replace(verdict, findings=tuple(new_findings)))
        return verdicts

    def get_diff(self, path: str) -> str:
        """Return the masked diff of `path`, truncated to `MAX_DIFF_LENGTH`."""
        old_path = self._old_paths[path]
        old_content = None
        if old_path and not self._is_excluded(old_path):
            old_content = self._read_blob(self._merge_base, old_path)
        diff = format_masked_diff([Change(path, old_content, self._read_blob(self._head, path))])
        if len(diff) > MAX_DIFF_LENGTH:
            return f"{diff[:MAX_DIFF_LENGTH]}\n(The rest of the diff is left out.)"
        return diff

    def _read_blob(self, commit: str, path: str) -> bytes:
        object_name = f"{commit}:{unescape_path(path)}"
        return run_git(self._git.root, "cat-file", "blob", object_name, allowed_exit_codes=(0, 128))


def _collect_verdicts(audit: Audit) -> list[Verdict]:
    return [verdict for path in audit.list_paths() for verdict in audit.get_verdicts(path)]


def _get_comparison_key(finding: Finding) -> Hashable:
    """Return the identity of `finding` across commits. It omits the path, since code can move."""
    return finding.rule, finding.symbol, finding.quote, finding.is_suppressed_inline
