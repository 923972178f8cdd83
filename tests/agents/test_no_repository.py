"""The real CLIs in an empty folder, as a digest runs them."""

import pytest

from engine.gateways.agents import Access
from tests.agents.clis import Serve
from tests.agents.model_script import Shell, Text, in_turn
from tests.agents.workshop import Workshop

pytestmark = pytest.mark.agents


def test_it_answers_and_can_write_nothing(workshop: Workshop, serve: Serve) -> None:
    workshop.worktree = workshop.root / "empty"
    workshop.worktree.mkdir()
    workshop.configure(network=False)
    serve(in_turn(Shell("echo x > made"), Text("A quiet day.")))

    result = workshop.run(git_dir=None, remotes=(), access=Access.READ_ONLY)

    assert (result.failure, result.text) == (None, "A quiet day.")
    assert not (workshop.worktree / "made").exists()
