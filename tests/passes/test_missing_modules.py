"""An import of a deleted first-party module fails, unless it is guarded or something else supplies the module."""

import pytest

PROJECT = {"shop/__init__.py": "", "shop/tax.py": "RATE = 2\n", "helper.py": "RATE = 2\n", "parts/tax.py": "RATE = 2\n"}
DELETED = ("shop/tax.py", "helper.py", "parts/tax.py")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app.py", "from shop.tax import RATE\n"),
        ("app.py", "import shop.tax\n"),
        ("app.py", "from shop import tax\n"),
        ("app.py", "lazy import shop.tax as tax\n"),
        ("app.py", "import helper\n"),
        ("app.py", "from parts import tax\n"),
        ("app.py", "if __name__ == '__main__':\n    from helper import RATE\n"),
        ("app.py", "try:\n    import shop.tax\nexcept KeyError:\n    pass\n"),
        ("shop/cart.py", "from .tax import *\n"),
        ("shop/cart.py", "def total():\n    from . import tax\n"),
        ("tests/test_tax.py", "from shop import tax\n"),
    ],
)
def test_importing_a_deleted_module_fails(repo, path, text):
    repo.commit({**PROJECT, "parts/other.py": "", path: text})
    assert repo.compute_findings("p03") == []
    for deleted_path in DELETED:
        (repo.root / deleted_path).unlink()
    assert [(finding.path, finding.fails) for finding in repo.compute_findings("p03")] == [(path, True)]
    repo.commit({"notes.txt": "Committed.\n"})
    assert [(finding.path, finding.fails) for finding in repo.compute_findings("p03")] == [(path, True)]


@pytest.mark.parametrize(
    "files",
    [
        {"app.py": "try:\n    import shop.tax\nexcept ImportError:\n    pass\n"},
        {"app.py": "from contextlib import suppress\nwith suppress(ImportError):\n    import shop.tax\n"},
        {"app.py": "import shop.tax\n", ".gitignore": "shop/tax.py\n"},
        {"app.py": "import shop.tax\n", "shop/tax.pyx": "RATE = 2\n"},
        {"app.py": "import shop.tax\n", "shop/__init__.py": "__path__.append('plugins')\n"},
        {"app.py": "import shop._version, shop.order_pb2\n"},
        {"app.py": "import shop.speedups\n", "setup.py": "print('shop.speedups')\n"},
        {"app.py": "import helper\n", "requirements.txt": "helper\n"},
        {"app.py": "import helper\n", "src/helper.py": "RATE = 2\n"},
        {"app.py": "import arrow\n"},
    ],
)
def test_a_guarded_or_supplied_module_is_not_missing(repo, files):
    repo.commit(PROJECT).git("rm", "-q", *DELETED)
    assert repo.write(files).compute_findings("p03/missing-module") == []


def test_a_module_outside_a_sparse_checkout_is_not_missing(repo):
    repo.commit({**PROJECT, "app.py": "import shop.tax\n"})
    repo.git("sparse-checkout", "set", "--no-cone", "/*", "!/shop/tax.py")
    assert repo.compute_findings("p03/missing-module") == []
