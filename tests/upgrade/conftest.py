import pytest

pytest.register_assert_rewrite("tests.upgrade.iterating", "tests.upgrade.upgrading")

from tests.upgrade.upgrading import Upgrade  # noqa: E402


@pytest.fixture
def upgrade(world):
    return Upgrade(world)


@pytest.fixture
def repo(upgrade):
    return upgrade.repo
