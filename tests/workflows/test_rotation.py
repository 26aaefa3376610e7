"""The markers from which the slice rotation is recovered."""

import random
from types import SimpleNamespace

from pytest_upkeep.host.github.models import GitHubRepository, PullRequest, PullRequestRef
from pytest_upkeep.host.github.text import add_marker
from pytest_upkeep.workflows.rotation import ScheduledSlice, parse_scheduled_slice


def test_slice_name_round_trips_through_the_marker():
    generator = random.Random(6)
    ref = PullRequestRef(repo=GitHubRepository("a/b"))
    github = SimpleNamespace(is_trusted_post=lambda pull: True)
    for cycle in range(300):
        name = "".join(generator.choices("a/ %2>-\n\\é@#.", k=generator.randrange(8)))
        scheduled = ScheduledSlice(cycle, name)
        pull = PullRequest(body=add_marker(scheduled.key, "Body"), head=ref, base=ref)
        assert parse_scheduled_slice(pull, github) == scheduled
