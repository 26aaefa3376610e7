"""`--upkeep-fix`: repair the failing findings of an audit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..airlock.concurrency import map_concurrently
from ..airlock.sandbox.tree_copy import build_exclusion_matcher
from ..audit.history import History
from ..audit.runner import Audit
from ..errors import UpkeepError
from ..host import secret_detection
from ..host.backup_store import BackupStore
from ..records import REPOSITORY, Finding, Verdict
from ..text_formatting import format_name_list
from . import autofix, fix_output, patch_application
from .attempt_limits import MAX_ATTEMPTS, AttemptLimiter
from .context import RepairContext
from .fix_output import FileRepair, combine_patches
from .loop import run_repair
from .patch import Patch, format_masked_diff
from .preflight import UnusableCheckError
from .task import Task
from .verdict_updates import map_recurrence_origins, update_verdicts

OBJECTIVE = "Fix the defects under `findings` at their cause, and keep all other behaviour as it is."
MAX_REASON_LENGTH = 700
_REASON_HEAD_LENGTH = 200

type FindingsByPath = dict[str, tuple[Finding, ...]]


class Fixer:
    """Repairs findings with the rules' autofixes first, then with a model. `diff` and `errors` hold the results."""

    def __init__(self, audit: Audit, context: RepairContext, backup_store: BackupStore) -> None:
        self._audit = audit
        self._context = context
        self._backup_store = backup_store
        self._settings = audit.workspace.settings
        self._git = audit.workspace.git
        self._run_state = audit.workspace.run_state
        self._attempt_limiter = AttemptLimiter(self._settings, self._run_state.ledger, audit.get_target)
        self._failure_reasons: dict[str, str] = {}  # the latest for each path
        self.diff = ""
        self.errors: list[str] = []

    def fix_findings(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """Return `verdicts` with the findings repaired in the work tree marked fixed. Other results become notices."""
        findings = [finding for verdict in verdicts for finding in verdict.findings]
        repairable = self._select_repairable(findings)
        autofixes = [repair for path in repairable if (repair := self._build_autofix(path, repairable[path]))]
        if self._settings.dry_run:
            self._report_dry_run(autofixes, self._build_tasks(repairable, autofixes))
            return list(verdicts)
        recurrence_origins = map_recurrence_origins(self._git.root, self._audit.targets, findings)
        repairs = self._validate_autofixes(autofixes)
        repairs = self._add_model_repairs(repairable, repairs)
        repairs = self._remove_conflicting(repairs)
        for path, reason in sorted(self._failure_reasons.items()):
            self._add_notice(f"{path} is not repaired: {reason}")
        if not repairs:
            return list(verdicts)
        self._deliver_repairs(repairs)
        if self._settings.land != "tree":
            return list(verdicts)
        return update_verdicts(verdicts, repairs, recurrence_origins)

    def _add_notice(self, notice: str) -> None:
        self._audit.notices.append(secret_detection.mask_secrets(notice))

    def _record_failure(self, path: str, findings: Iterable[Finding], reason: str) -> None:
        reason = _truncate_reason(secret_detection.mask_secrets(reason))
        self._failure_reasons[path] = reason
        self._attempt_limiter.record_failure(findings, reason)

    def _save_patch(self, patch: Patch) -> str:
        """Write `patch` to a file, and return the command that applies it."""
        return fix_output.save_patch(self._git.root, self._run_state, patch)

    def _select_repairable(self, findings: Iterable[Finding]) -> FindingsByPath:
        """Return the failing `findings` that a change to their file can fix and that are under the attempt limit."""
        repairable: dict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            rule = self._audit.registry.rules.get(finding.rule)
            if not finding.fails or finding.path == REPOSITORY or (rule and rule.on is History):
                continue
            scan = self._audit.scans.get(finding.path)
            if scan and scan.restriction:
                self._failure_reasons[finding.path] = f"{scan.restriction}."
            elif reason := self._attempt_limiter.get_suspension_reason(finding):
                self._add_notice(
                    f"{finding.path}:{finding.line}: {finding.rule} is suspended after {MAX_ATTEMPTS} failed repairs, "
                    f"until the file, the checks or the model change. Last failure: {reason}"
                )
            else:
                repairable[finding.path].append(finding)
        return {path: tuple(file_findings) for path, file_findings in repairable.items()}

    def _build_autofix(self, path: str, findings: Sequence[Finding]) -> FileRepair | None:
        result = autofix.build_change(self._git.root, self._audit.get_target(path), findings)
        if result is None:
            return None
        change, fixed = result
        if violations := self._context.find_violations(Task(OBJECTIVE, paths=(path,), findings=fixed), (change,)):
            self._failure_reasons[path] = f"its mechanical fix was refused: {'; '.join(violations)}"
            return None
        rationales = dict.fromkeys(finding.why for finding in fixed)
        return FileRepair(path, fixed, (change,), " ".join(["Fixed mechanically.", *rationales]))

    def _validate_autofixes(self, autofixes: list[FileRepair]) -> list[FileRepair]:
        """Return the `autofixes` that pass validation. They are bisected only if the checks pass without them."""
        if not autofixes:
            return []
        failures = self._validate_repairs(autofixes)
        if not failures:
            return autofixes
        if self._settings.check and (base_failures := self._context.validate_patch(Task(""), ())):
            details = base_failures[0][:MAX_REASON_LENGTH]
            self._add_notice(f"No mechanical fix was applied: a check fails with and without the fixes. {details}")
            return []
        return self._bisect_failure([], autofixes, failures)

    def _add_model_repairs(self, repairable: FindingsByPath, autofixes: list[FileRepair]) -> list[FileRepair]:
        """Repair what `autofixes` leave unfixed. A model's repair of a file replaces that file's autofix."""
        tasks = self._select_validatable(self._build_tasks(repairable, autofixes))
        model_repairs = self._repair_with_model(tasks)
        if not model_repairs:
            return autofixes
        repaired_paths = {repair.path for repair in model_repairs}
        remaining_autofixes = [repair for repair in autofixes if repair.path not in repaired_paths]
        return self._select_compatible(model_repairs[:1], [*model_repairs[1:], *remaining_autofixes])

    def _build_tasks(self, repairable: FindingsByPath, autofixes: list[FileRepair]) -> list[Task]:
        """Return a task for each file with findings that `autofixes` do not fix, up to the `budget` setting."""
        fixed_ids = {finding.id for repair in autofixes for finding in repair.findings}
        paths = [path for path in repairable if any(finding.id not in fixed_ids for finding in repairable[path])]
        if not paths:
            return []
        if not self._context.airlock.backends:
            self._add_notice(f"Add --upkeep-backend to have a model repair the findings in {format_name_list(paths)}.")
            return []
        is_excluded = build_exclusion_matcher(self._settings)
        self._failure_reasons |= dict.fromkeys(filter(is_excluded, paths), "no model may see it")
        paths = [path for path in paths if not is_excluded(path)]
        budget = self._settings.budget
        if budget != "all" and paths[budget:]:
            self._add_notice(f"--upkeep-budget defers the repair of {format_name_list(paths[budget:])}.")
            del paths[budget:]
        return [
            Task(OBJECTIVE, paths=(path,), findings=repairable[path], requires_passing_checks=True) for path in paths
        ]

    def _report_dry_run(self, autofixes: list[FileRepair], tasks: list[Task]) -> None:
        self.diff = format_masked_diff(combine_patches(autofixes))
        if autofixes:
            self._add_notice(f"Would try the mechanical fixes above in {_format_paths(autofixes)}.")
        if tasks:
            paths = format_name_list([task.paths[0] for task in tasks])
            self._add_notice(f"Would ask the model to repair {paths}, in up to {self._settings.rounds} rounds each.")

    def _select_validatable(self, tasks: list[Task]) -> list[Task]:
        """Return the `tasks` that the checks can validate. The others get one notice per cause, and use no attempt."""
        selected = []
        paths_by_reason: dict[str, list[str]] = defaultdict(list)
        for task in tasks:
            try:
                self._context.require_usable_checks(task)
            except UnusableCheckError as error:
                paths_by_reason[str(error)].append(task.paths[0])
            else:
                selected.append(task)
        for reason, paths in paths_by_reason.items():
            self._add_notice(f"No model was asked to repair {format_name_list(paths)}. {_truncate_reason(reason)}")
        return selected

    def _repair_with_model(self, tasks: list[Task]) -> list[FileRepair]:
        repairs = map_concurrently(self._context.airlock, self._run_task, tasks)
        return [repair for repair in repairs if repair]

    def _run_task(self, task: Task) -> FileRepair | None:
        path = task.paths[0]
        result = run_repair(self._context, task)
        match result.status:
            case "done":
                self._failure_reasons.pop(path, None)
                return FileRepair(path, task.findings, result.patch, secret_detection.mask_secrets(result.summary))
            case "error":
                self.errors.append(secret_detection.mask_secrets(f"The repair of {path} failed: {result.reason}"))
            case "deferred":
                self._failure_reasons[path] = f"deferred by {result.reason}"
            case "unvalidated":
                reason = f"no --upkeep-check can validate it. Review it yourself: {self._save_patch(result.patch)}"
                self._record_failure(path, task.findings, reason)
            case _:
                self._record_failure(path, task.findings, f"{result.status} in round {result.rounds}. {result.reason}")
        return None

    def _validate_repairs(self, repairs: list[FileRepair]) -> list[str]:
        """Return the validation failures of the combined `repairs`."""
        patch = combine_patches(repairs)
        if len({change.path for change in patch}) < len(patch):
            return ["Another repair changes the same file."]
        paths = tuple(repair.path for repair in repairs)
        findings = tuple(finding for repair in repairs for finding in repair.findings)
        return self._context.validate_patch(Task("", paths=paths, findings=findings), patch)

    def _select_compatible(self, validated: list[FileRepair], candidates: list[FileRepair]) -> list[FileRepair]:
        """Return `validated`, followed by the `candidates` that pass validation together with it."""
        if not candidates:
            return validated
        combined = [*validated, *candidates]
        if failures := self._validate_repairs(combined):
            return self._bisect_failure(validated, candidates, failures)
        return combined

    def _bisect_failure(
        self, validated: list[FileRepair], candidates: list[FileRepair], failures: list[str]
    ) -> list[FileRepair]:
        """Like `_select_compatible`, for `candidates` that are known to cause `failures`."""
        if len(candidates) > 1:
            middle = len(candidates) // 2
            validated = self._select_compatible(validated, candidates[:middle])
            return self._select_compatible(validated, candidates[middle:])
        reason = f"it fails. {failures[0]}"
        if validated:
            reason = f"along with the repair of {_format_paths(validated)}, {reason}"
        self._record_failure(candidates[0].path, candidates[0].findings, reason)
        return validated

    def _remove_conflicting(self, repairs: list[FileRepair]) -> list[FileRepair]:
        """Remove the `repairs` whose files were modified concurrently, and validate the remaining ones again."""
        while True:
            applicable = list(filter(self._check_applicable, repairs))
            if len(applicable) == len(repairs):
                return repairs
            repairs = self._select_compatible([], applicable)

    def _check_applicable(self, repair: FileRepair) -> bool:
        """Return whether the files of `repair` are unchanged. If not, save its patch and add a notice."""
        try:
            patch_application.require_unchanged(self._git.root, repair.patch)
        except patch_application.PatchConflictError as error:
            self._add_notice(f"{error} The repair is saved as a patch: {self._save_patch(repair.patch)}")
            return False
        return True

    def _deliver_repairs(self, repairs: list[FileRepair]) -> None:
        patch = combine_patches(repairs)
        try:
            notice = fix_output.deliver_repairs(self._settings, self._git, self._run_state, self._backup_store, repairs)
        except UpkeepError as error:
            raise UpkeepError(f"{error} The repairs are saved as a patch: {self._save_patch(patch)}") from None
        self._add_notice(notice)
        self._attempt_limiter.record_success(finding for repair in repairs for finding in repair.findings)
        self.diff = format_masked_diff(patch)


def _format_paths(repairs: Iterable[FileRepair]) -> str:
    return format_name_list([repair.path for repair in repairs])


def _truncate_reason(reason: str) -> str:
    """Keep the start of `reason`, which names the command, and the end, which has the error."""
    if len(reason) <= MAX_REASON_LENGTH:
        return reason
    tail_length = MAX_REASON_LENGTH - _REASON_HEAD_LENGTH
    return f"{reason[:_REASON_HEAD_LENGTH]}\n[...]\n{reason[-tail_length:]}"
