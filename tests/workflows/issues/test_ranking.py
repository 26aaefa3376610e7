"""The priority order of issues, and the file at which a fix starts."""

import random

from support import CLEAN, NO_TIMEOUT

from pytest_upkeep.host.git import Git
from pytest_upkeep.host.github.models import Issue
from pytest_upkeep.workflows.issues import ranking


def test_sort_order_is_independent_of_input_order():
    generator = random.Random(1)
    labels = ["bug", "security", "data-integrity", "high", "low", "docs"]
    issues = [
        Issue(number=number, labels=generator.sample(labels, 2), updated_at=str(generator.randrange(9)))
        for number in range(200)
    ]
    ranked = ranking.sort_issues(issues)
    assert ranking.sort_issues(generator.sample(issues, 200)) == ranked
    is_security = ["security" in issue.labels for issue in ranked]
    assert is_security == sorted(is_security, reverse=True)


def test_start_file_is_found_from_paths_tracebacks_and_symbols(repo):
    repo.commit({"src/shop/app.py": CLEAN, "src/shop/web.py": NO_TIMEOUT, "tests/test_app.py": "", "README.md": ""})
    git = Git(repo.root)
    locator = ranking.StartFileLocator(git, git.head)
    expected_paths = {
        "See README.md, tests/test_app.py and web.py.": "src/shop/web.py",
        'File "/srv/src/shop/web.py", line 1\nFile "C:\\x\\src\\shop\\app.py", line 5': "src/shop/app.py",
        'File "/venv/site-packages/shop/web.py", line 1': "src/shop/web.py",
        "shop.web.fetch hangs": "src/shop/web.py",
        "`double()` is wrong": "src/shop/app.py",
        "@/etc/passwd ../../secret.py": "",
    }
    assert {body: locator.find_start_file(Issue(body=body)) for body in expected_paths} == expected_paths
