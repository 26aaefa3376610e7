"""An accepted finding must not hide a later occurrence of the same defect."""

import pytest

PACKAGE = {"shop/__init__.py": "", "shop/tax.py": "RATE = 2\n"}
# The rule, the path, the file's header, and a block that has the defect once.
CASES = [
    ("p03/undefined-name", "app.py", "", "def run_{n}():\n    return missing\n"),
    ("p03/undefined-name", "app.py", "", "def run_{n}():\n    return missing_{n}\n"),
    ("p03/not-in-module", "app.py", "from shop import tax\n", "def run_{n}():\n    return tax.RATES\n"),
    (
        "p03/unknown-attribute",
        "app.py",
        "class Job:\n    def __init__(self): ...\n",
        "    def run_{n}(self):\n        return self.title\n",
    ),
    ("p01/naive-utc", "app.py", "from datetime import datetime\n", "def run_{n}():\n    return datetime.utcnow()\n"),
    ("p15/undocumented-variable", "app.py", "import os\n", "def run_{n}():\n    return os.environ['BUCKET']\n"),
    ("p07/repeats-variable", "run.sh", "#!/bin/sh\nDATA=/srv/app/data\n", "cp rows{n} /srv/app/data\n"),
    ("p03/misspelt-variable", "run.sh", "#!/bin/sh\n", 'echo {n} "$missing"\n'),
    ("p25/unknown-symbol", "README.md", "# Shop\n", "\nStep {n} calls `shop.tax.get_rate{n}`.\n"),
]


@pytest.mark.parametrize(("rule", "path", "header", "block"), CASES)
def test_each_occurrence_is_a_finding_and_earlier_ones_keep_their_marks(repo, rule, path, header, block):
    repo.write(PACKAGE)
    previous = set()
    for block_count in (1, 2, 5):
        repo.write({path: header + "".join(block.format(n=n) for n in range(block_count))})
        current = {(finding.fingerprint, finding.severity) for finding in repo.compute_findings(rule)}
        assert len(current) == block_count
        assert previous <= current
        previous = current
