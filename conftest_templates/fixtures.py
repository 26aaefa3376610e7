"""An autouse fixture. When this file defines a fixture, every item runs pytest's setup, which is slower."""

import pytest

from pytest_upkeep.api import Target


@pytest.fixture(autouse=True)
def skip_migrations(upkeep_target: Target) -> None:
    if "migrations" in upkeep_target.path.split("/"):
        pytest.skip("Applied migrations are never edited.")
