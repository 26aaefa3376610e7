from collections import Counter

import pytest

from pytest_upkeep.records import Finding, Gate, Run, RunSummary, Spend, Verdict, compute_outcome

MARKUP_TEXT = (
    "<img src=x onerror=\"document.title='hit'\"></script> [bold]x[/] [a](http://e.test) @bob | {0} \x1b[31m\x00\x12"
)


class RecordFactory:
    """Builds findings, verdicts and runs without an audit."""

    markup_text = MARKUP_TEXT

    @staticmethod
    def create_finding(
        rule="p13/no-timeout", path="src/app.py", line=5, severity="medium", message="No timeout", **fields
    ):
        finding_id = fields.pop("id", f"{rule}{path}{line}")
        fields = {"why": "It can hang.", "remedy": "Pass `timeout=`.", "quote": "get(url)"} | fields
        return Finding(rule, path, line, severity, message, finding_id, id=finding_id, **fields)

    @staticmethod
    def create_verdict(*findings, **fields):
        return Verdict(
            findings[0].path, f"{findings[0].pass_id}-some-pass", compute_outcome(findings), findings, **fields
        )

    @staticmethod
    def create_run(*verdicts, spend=None, trend=(), notices=()):
        counts = dict(Counter(verdict.outcome for verdict in verdicts))
        summary = RunSummary("r1", "audit", 1.7e9, "a" * 40, "finished", 1.5, counts, 0, spend or Spend())
        return Run(summary, "shop", list(verdicts), list(trend), list(notices))


@pytest.fixture(scope="session")
def factory():
    return RecordFactory


@pytest.fixture(scope="session")
def mixed_run(factory):
    """A run with every outcome and finding status."""
    create_finding, create_verdict = factory.create_finding, factory.create_verdict
    return factory.create_run(
        Gate("ledger", True, "").verdict,
        Verdict("src/ok.py", "p13-some-pass", "passed"),
        Verdict("src/fine.py", "p13-some-pass", "passed"),
        create_verdict(
            create_finding(id="medium1"),
            create_finding(line=9, severity="low", id="note1", message="A low-severity note"),
        ),
        create_verdict(
            create_finding(
                "p04/injection",
                "lib/caf\\xe9 [1].py",
                2,
                "high",
                MARKUP_TEXT + "\udce9\ufffe",
                id="high1",
                quote=MARKUP_TEXT,
            )
        ),
        create_verdict(create_finding(path="src/old.py", state="accepted", id="accepted1")),
        create_verdict(
            create_finding(path="src/known.py", state="dismissed", reason="inline comment", id="dismissed1")
        ),
        create_verdict(create_finding(path="src/repaired.py", state="fixed", reason="Added a timeout", id="fixed1")),
        create_verdict(
            create_finding("p06/review", verification_level="confirmed", id="model1", message="Swallows errors"),
            evidence="review",
        ),
        create_verdict(
            create_finding("p06/review", "src/b.py", verification_level="quoted", id="quoted1"), evidence="review"
        ),
        Verdict("a.sh", "p03-deep-dive", "error", reason="shellcheck exited 2"),
        Verdict("b.sh", "p03-deep-dive", "error", reason="shellcheck exited 2"),
        Verdict("big.py", "p03-deep-dive", "skipped", reason="Too large."),
        Verdict(".", "validate", "failed"),
        spend=Spend(3, 12_000, None),
        trend=[
            RunSummary(f"r{index}", "audit", 1.7e9 + index, status="finished", open_findings=9 - index)
            for index in range(7)
        ],
        notices=["This run is not recorded."],
    )
