import json

import pytest

from engine.gateways.fixers import CannotPin, Pin, fixer_for

PIN = [Pin(old="1.0.0", new="1.2.0")]


@pytest.mark.parametrize(
    ("stated", "restated"),
    [
        ("1.0.0", "1.2.0"),
        ("^1.0.0", "^1.2.0"),
        ("~1.0.0", "~1.2.0"),
        (">=1", ">=1"),
        ("1.0.x", "^1.2.0"),
    ],
)
def test_npm_keeps_the_kind_of_range_and_leaves_peers_and_other_lines_alone(stated, restated):
    def manifest(range_):
        sections = {"dependencies": range_, "overrides": range_, "peerDependencies": stated}
        sections["devDependencies"] = "^2.0.0"
        return {"package.json": json.dumps({k: {"leaky": v} for k, v in sections.items()})}

    exact, _, ranged, _ = fixer_for("package-lock.json").pin(manifest(stated), "leaky", PIN)
    assert (exact, ranged) == (manifest("1.2.0"), manifest(restated))


@pytest.mark.parametrize(
    ("stated", "restated"),
    [
        ("Leaky_Lib==1.0.0", "Leaky_Lib==1.2.0"),
        (
            "leaky-lib[fast] >=1.0, <1.1 ; os_name == 'nt'",
            "leaky-lib[fast] ~=1.2.0 ; os_name == 'nt'",
        ),
        ("leaky-lib>=1.0", "leaky-lib>=1.0"),
        ("leaky-lib-extra==1.0.0", "leaky-lib-extra==1.0.0"),
    ],
)
def test_uv_rewrites_only_a_requirement_that_bars_the_fix(stated, restated):
    def manifest(requirement):
        return {"pyproject.toml": f'[project]\r\ndependencies = ["{requirement}"]  # why\r\n'}

    edits, command = fixer_for("uv.lock").pin(manifest(stated), "leaky-lib", PIN)
    assert edits == manifest(restated)
    assert command == ("uv", "lock", "--upgrade-package", "leaky-lib==1.2.0")


@pytest.mark.parametrize("lockfile", ["bun.lock", "Package.resolved"])
def test_a_pin_that_would_be_a_guess_is_refused(lockfile):
    with pytest.raises(CannotPin):
        fixer_for(lockfile).pin({"package.json": "{}"}, "leaky", PIN)
