"""The brief, as the maintain agent reads it."""

from engine.agents.prompt import load_prompt
from engine.formations.dependencies.brief import Brief
from engine.gateways.ecosystems.tags import Ecosystem

_PLAN = load_prompt(__file__, "plan.md")
_COMMANDS = {
    Ecosystem.CARGO: "Cargo: `cargo update -p NAME@OLD --precise NEW`.",
    Ecosystem.HEX: "Mix: `mix deps.update NAME`. It takes the newest release that mix.exs admits,"
    " so pin NEW there first if need be, and restore the constraint afterwards.",
    Ecosystem.MAVEN: "Gradle: edit the version in the catalog.",
    Ecosystem.NPM: "npm: `npm install NAME@NEW`. That also rewrites package.json, so for a"
    " lockfile-only move put package.json back and run `npm install` again. For a transitive one,"
    " `npm update NAME`. Use pnpm or bun instead where the lockfile is theirs.",
    Ecosystem.PYPI: "Python: `uv lock --upgrade-package NAME==NEW`. With poetry.lock,"
    " `poetry update --lock NAME`, with NEW pinned for the moment if it would take a later one.",
    Ecosystem.SWIFTPM: "SwiftPM: `swift package resolve NAME --version NEW`.",
}


def plan_for(brief: Brief) -> str:
    return _PLAN.render(brief=brief, commands=_COMMANDS)
