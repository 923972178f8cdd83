import pytest

from engine.gateways.ecosystems.published import look_up
from tests.support.dependencies import stock


@pytest.fixture
def ask(tmp_path):
    """For each package, its newer releases or why they are not known."""

    async def run(files):
        found = await look_up(stock(files), tmp_path / "cache")
        return {each.package: it.unknown or list(it.newer) for each, it in found.items()}

    return run
