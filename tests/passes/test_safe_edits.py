"""A finding offers an edit only if the edit neither changes working behaviour nor hides the defect."""

import pytest

CLIENT = "import time\n\n\ndef get_value():\n    return 1\n"


@pytest.mark.parametrize(
    ("rule", "text", "expects_edit"),
    [
        ("p03/bad-format", "print('{}: '.format(1, 2))\n", False),
        ("p03/bad-format", "print('{a}'.format(a=1, b=2))\n", False),
        ("p03/broken-raise", "def compare():\n    raise NotImplemented\n", False),
        ("p03/broken-class", "class Job(dict):\n    def run(self):\n        super.clear()\n", False),
        ("p03/identity-of-literal", "print(input() is 'yes')\n", True),
        ("p03/identity-of-literal", "print(input() is 0)\n", False),
        ("p03/invalid-escape", "print('\\d+')\n", True),
        ("p03/invalid-escape", "print('C:\\dir\\new')\n", False),
        ("p05/unused-import", "import os\nprint(1)\n", True),
        ("p05/unused-import", "from typing import Any\nprint(1)\n", True),
        ("p05/unused-import", "from datetime import datetime\nprint(1)\n", True),
        ("p05/unused-import", "import logging.handlers\nprint(1)\n", False),
        ("p05/unused-import", "import logging.config as config\nprint(1)\n", False),
        ("p05/unused-import", "from logging import handlers\nprint(1)\n", False),
        ("p05/unused-import", "import this\nprint(1)\n", False),
        ("p05/unused-import", "import os\nexec(input())\n", False),
        ("p05/unused-import", "import os\nprint(f'{__name__}.os')\n", False),
    ],
)
def test_only_allowlisted_edits_are_offered(repo, rule, text, expects_edit):
    [finding] = repo.write({"app.py": text}).compute_findings(rule)
    assert bool(finding.edits) == expects_edit


@pytest.mark.parametrize(
    ("other_files", "expects_edit"),
    [
        ({"test_client.py": "from unittest import mock\nmock.patch('client.time.sleep')\n"}, False),
        ({"test_client.py": "import client\nsetattr(client, 'time', None)\n"}, False),
        ({"test_client.py": "from client import *\ntime.sleep(1)\n"}, False),
        ({"time.py": "print('loaded')\n"}, False),
        ({"other.py": "import time\ntime.sleep(1)\n"}, True),
    ],
)
def test_an_import_that_another_file_may_need_has_no_edit(repo, other_files, expects_edit):
    [finding] = repo.write({"client.py": CLIENT, **other_files}).compute_findings("p05/unused-import")
    assert bool(finding.edits) == expects_edit
