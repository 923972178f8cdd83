"""Foundry's reading of npm ranges, against the `semver` package that npm itself uses."""

import itertools
import json

import pytest

from engine.gateways.ecosystems import ranges
from engine.gateways.ecosystems.names import Ecosystem
from tests.support.range_tables import RANGES

pytestmark = pytest.mark.ecosystems

_ASK = """
const semver = require(process.env.ECOSYSTEM_TOOLS + "/node_modules/semver");
const [ranges, versions] = require("./asked.json");
console.log(JSON.stringify(ranges.map(r => versions.filter(v => semver.satisfies(v, r)))));
"""


def test_every_range_admits_what_semver_says(tmp_path, shell):
    operators = ["", "=", "^", "~", ">", ">=", "<", "<="]
    bounds = ["0", "0.0", "0.0.1", "0.1", "0.1.2", "0.x", "1", "1.x", "1.1", "1.1.x", "1.1.1", "*"]
    bounds += ["1.1.1-rc.1", "0.0.1-rc.1", "1.0.0-0"]
    constraints = [row[0] for row in RANGES["npm"]]
    constraints += map("".join, itertools.product(operators, bounds))
    constraints += map(" - ".join, itertools.combinations(bounds, 2))
    constraints += [f">={low} <{high}" for low, high in itertools.permutations(bounds, 2)]
    plain = map(".".join, itertools.product("012", repeat=3))
    versions = list(map("".join, itertools.product(plain, ["", "-rc.1", "-rc.2"])))
    versions += " ".join(f"{inside} {outside}" for _, inside, outside in RANGES["npm"]).split()
    (tmp_path / "asked.json").write_text(json.dumps([constraints, versions]))
    (tmp_path / "ask.js").write_text(_ASK)

    answers = json.loads(shell("node ask.js", tmp_path))

    differences = {
        constraint: differing
        for constraint, admitted in zip(constraints, answers, strict=True)
        if (
            differing := set(admitted)
            ^ {each for each in versions if ranges.admits(Ecosystem.NPM, constraint, each)}
        )
    }
    assert differences == {}
