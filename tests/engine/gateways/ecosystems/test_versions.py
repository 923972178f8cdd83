import pytest

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.names import Ecosystem
from tests.support.range_tables import RANGES

SEMANTIC = ["cargo", "hex", "npm", "swiftpm"]


@pytest.mark.parametrize("ecosystem", Ecosystem)
def test_every_ecosystem_sizes_a_move_the_same_way(ecosystem):
    expected = {
        ("1.2.3", "1.2.4"): "patch",
        ("1.2.3", "1.10.0"): "minor",
        ("1.9.9", "2.0.0"): "major",
        ("0.7.4", "0.7.5"): "patch",
        ("0.7.4", "0.8.0"): "major",
        ("0.9.0", "1.0.0"): "major",
        ("0.0.3", "0.0.4"): "major",
        ("2025.2.0", "2025.3.0"): "minor",
        ("2025.2.0", "2026.1.0"): "major",
        ("2.0.0-rc.1", "2.0.0"): "patch",
        ("1.0.0", "main"): None,
    }
    assert {pair: versions.move(ecosystem, *pair) for pair in expected} == expected


@pytest.mark.parametrize(
    ("ecosystem", "old", "new", "move"),
    [
        ("pypi", "2025.2", "2026.1", "major"),
        ("pypi", "1.2", "1.2.0.post1", "patch"),
        ("pypi", "1.2", "1!1.2", "major"),
        ("maven", "33.0.0-jre", "33.1.0-jre", "minor"),
        ("maven", "5.3.1.RELEASE", "5.3.2", "patch"),
        ("cargo", "0.11.0+wasi-snapshot", "0.11.1+wasi-snapshot", "patch"),
    ],
)
def test_moves_between_an_ecosystems_own_spellings(ecosystem, old, new, move):
    assert versions.move(Ecosystem(ecosystem), old, new) == move


@pytest.mark.parametrize(
    ("ecosystem", "locked", "published", "upgrades"),
    [
        *[(each, "1.2.0", "1.10.0 1.1.0 1.9.0 2.0.0-rc.1 x", "1.9.0 1.10.0") for each in SEMANTIC],
        ("npm", "2.0.0-beta.2", "2.0.0-beta.10 2.0.0", "2.0.0"),
        ("cargo", "1.0.0+a", "1.0.0+b 1.0.1+a", "1.0.1+a"),
        ("pypi", "1.0", "1.0.0 1.1rc1 1.1.dev2 1.0.post1 1.1 2004d", "1.0.post1 1.1"),
        ("pypi", "2.1.0+cpu", "2.1.0+cu121 2.2.0+cpu 2.2.0+cu121", "2.2.0+cpu"),
        ("maven", "33.0.0-jre", "33.1.0-android 33.1.0-jre 33.2.0", "33.1.0-jre"),
        ("maven", "0.8.0", "0.8.0-0.6.x-compat 0.8.1-0.6.x-compat 0.8.1", "0.8.1"),
        ("maven", "1.9", "2.0.0-M1 2.0.0-RC2 2.0-SNAPSHOT 2.0.0-alpha01 2.0-eap-7 1.10", "1.10"),
        ("maven", "2.0.0-rc.1", "2.0.0-rc.2 2.0.0", "2.0.0"),
        ("maven", "5.6.1.Final", "5.6.2.Final 6.0.0.CR1 6.0.0", "5.6.2.Final 6.0.0"),
        ("maven", "12.4.1.jre11", "12.4.2.jre8 12.4.2.jre11", "12.4.2.jre11"),
        ("maven", "9.4.52.v20230823", "9.4.53.v20231009", "9.4.53.v20231009"),
        ("maven", "2.0.0-1.0.21", "2.0.0-1.0.22 2.0.20-RC-1.0.24", "2.0.0-1.0.22"),
    ],
)
def test_upgrades_are_newer_releases_of_the_same_flavor(ecosystem, locked, published, upgrades):
    assert versions.upgrades(Ecosystem(ecosystem), locked, published.split()) == upgrades.split()


@pytest.mark.parametrize(
    ("ecosystem", "constraint", "inside", "outside"),
    [(ecosystem, *row) for ecosystem, rows in RANGES.items() for row in rows],
)
def test_a_constraint_admits_what_its_ecosystem_would(ecosystem, constraint, inside, outside):
    tried = inside.split() + outside.split()
    admitted = [each for each in tried if ranges.admits(Ecosystem(ecosystem), constraint, each)]
    assert admitted == inside.split()


@pytest.mark.parametrize(
    ("ecosystem", "constraint"),
    [
        ("npm", "latest"),
        ("cargo", "newest"),
        ("hex", "~> 1"),
        ("pypi", ">=one"),
        ("maven", "[2.0,1.0]"),
        ("swiftpm", "from: minimum"),
    ],
)
def test_what_is_no_range_is_refused(ecosystem, constraint):
    with pytest.raises(ValueError, match=r"."):
        ranges.admits(Ecosystem(ecosystem), constraint, "1.0.0")
