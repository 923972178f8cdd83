"""Each ecosystem's files. uv's, npm's and pnpm's are also written for real in tests/ecosystems."""

import json

import pytest

from engine.gateways.ecosystems.usual import usual_part
from tests.support.dependencies import locked, reasons, stock
from tests.support.manifests import npm_project

ELSEWHERE = "it comes from a repository or an address, not from a registry"

UV = {
    "pyproject.toml": """
[project]
dependencies = ["Fancy_Lib[fast]>=1.0; os_name == 'posix'", "core", "forked", "absent"]
optional-dependencies.plots = ["numbers<3"]
[dependency-groups]
dev = ["checker~=0.4.0", {include-group = "docs"}]
""",
    "libs/core/pyproject.toml": '[project]\ndependencies = ["fancy-lib<2"]',
    "uv.lock": """
package = [
  {name = "core", source = {editable = "libs/core"}},
  {name = "checker", version = "0.4.1", source = {registry = "https://example.com/simple"}},
  {name = "fancy-lib", version = "1.2", source = {registry = "https://example.com/simple"}},
  {name = "forked", version = "1.0", source = {git = "https://example.com/forked"}},
  {name = "numbers", version = "1.26.4", source = {registry = "https://example.com/simple"}},
  {name = "numbers", version = "2.1.0", source = {registry = "https://example.com/simple"}},
]
""",
}
POETRY = {
    "pyproject.toml": """
[tool.poetry.dependencies]
python = "^3.11"
alpha = "^1.2"
beta = [{version = "~2.0", python = "<3.12"}, {version = "^3", python = ">=3.12"}]
own = {path = "own"}
[tool.poetry.group.test.dependencies]
gamma = {git = "https://example.com/gamma"}
""",
    "poetry.lock": """
package = [
  {name = "alpha", version = "1.2.0"},
  {name = "beta", version = "3.1", source = {type = "legacy", url = "https://example.com/s"}},
  {name = "gamma", version = "1", source = {type = "git", url = "https://example.com/gamma"}},
  {name = "own", version = "1", source = {type = "directory", url = "own"}},
]
""",
}
BUN = {
    "package.json": json.dumps({"dependencies": {"@ui/kit": "catalog:", "web": "workspace:*"}}),
    "web/package.json": json.dumps({"devDependencies": {"old": "npm:left-pad@^1", "a": "o/r"}}),
    "bun.lock": """{
  "lockfileVersion": 1,
  "workspaces": {
    "": {"name": "app", "dependencies": {"@ui/kit": "catalog:", "web": "workspace:*",},},
    "web": {"name": "web", "devDependencies": {"old": "npm:left-pad@^1",},},
  },
  "catalog": {"@ui/kit": "~2.1.0",},
  "packages": {
    "@ui/kit": ["@ui/kit@2.1.3", "", {}, "sha512-a//b"],
    "old": ["left-pad@0.1.0", "", {}, "sha512-a"],
    "web": ["web@workspace:web"],
    "web/old": ["left-pad@1.3.0", "", {}, "sha512-a"],
  },
}""",
}
OLD_NPM = {
    "package.json": json.dumps({"dependencies": {"a": "^1", "b": "latest"}}),
    "package-lock.json": json.dumps(
        {
            "lockfileVersion": 1,
            "dependencies": {
                "a": {"version": "1.0.0"},
                "b": {"version": "3.0.0", "dependencies": {"a": {"version": "1.9.0"}}},
            },
        }
    ),
}
CARGO = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\ndependencies.shared = "1.0"',
    "crates/cli/Cargo.toml": """
package.name = "cli"
[dependencies]
shared = {workspace = true}
dice = {
  package = "rand",  # TOML 1.1 lets an inline table run on.
  version = "0.7",
}
own = {path = "../own"}
forked = {git = "https://example.com/forked"}
[target.'cfg(unix)'.dev-dependencies]
libc = "=0.2.100"
""",
    "Cargo.lock": """
package = [
  {name = "cli", version = "0.1.0"},
  {name = "libc", version = "0.2.100", source = "sparse+https://example.com/"},
  {name = "rand", version = "0.7.3", source = "sparse+https://example.com/"},
  {name = "rand", version = "0.8.5", source = "sparse+https://example.com/"},
  {name = "shared", version = "1.0.9", source = "sparse+https://example.com/"},
]
""",
}
HEX = {
    "mix.exs": """
defmodule App.MixProject do
  @view "~> 1.1"
  def project, do: [apps_path: "apps", dialyzer: [plt_file: {:no_warn, "priv/plts/app.plt"}]]

  defp deps do
    [
      {:live_view, @view, override: true},
      # {:retired, "~> 1.0"},
      {:json,
       "~> 1.2 or ~> 2.0", hex: :fast_json, only: [:dev, :test]},
      {:icons, github: "example/icons", tag: "v2.1.1"},
      {:chosen, pick_a_version()},
      {:ok, "~> 2.3"}
    ]
  end

  defp native_deps do
    {:ok, text} = File.read("VERSION")

    case Version.parse(text) do
      {:found, "1.0"} -> {:ok, "1.0.0"}
      _ -> [{:error, text}, {:ok, text}]
    end
  end
end
""",
    "apps/web/mix.exs": 'defp deps, do: [{:core, in_umbrella: true}, {:plug, ">= 0.0.0"}]',
    "mix.lock": """%{
  "icons": {:git, "https://example.com/icons.git", "88ab3a0", [tag: "v2.1.1"]},
  "json": {:hex, :fast_json, "1.4.4", "b9", [:mix], [], "hexpm:acme", "c5"},
  "live_view": {:hex, :live_view, "1.1.2", "af", [:mix], [{:plug, "~> 1.15", [hex: :plug, \
repo: "hexpm", optional: false]}], "hexpm", "0d"},
  "ok": {:hex, :ok, "2.3.0", "40", [:mix], [], "hexpm", "a1"},
  "plug": {:hex, :plug, "1.16.1", "40", [:mix], [], "hexpm", "a1"},
}""",
}
GRADLE = {
    "build.gradle.kts": "",
    "gradle/libs.versions.toml": """
[versions]
web = "2.3.0"
logs = {strictly = "[1.4,2.0[", prefer = "1.4.5"}
[libraries]
web-core = {module = "org.example:web-core", version.ref = "web"}
logs = {group = "org.example", name = "logs", version.ref = "logs"}
tools = "org.example:tools:33.0.0-jre"
from-platform = {module = "org.example:from-platform"}
floating = "org.example:floating:1.+"
[plugins]
web = {id = "org.example.web", version.ref = "web"}
lint = "org.example.lint:0.5!!"
""",
}
SWIFT = {
    "Package.swift": """
let package = Package(name: "App", dependencies: [
    .package(url: "https://example.com/a/Parser.git", from: "1.2.0"), // the parser
    /* .package(url: "https://example.com/a/gone", from: "1.0.0"), */
    .package(name: "Logs", url: "git@example.com:a/logs",
             .upToNextMinor(from: "0.4.0")),
    .package(url: "https://example.com/a/edge", branch: "main"),
    .package(path: "../Own"),
])""",
    "Package.resolved": json.dumps(
        {
            "version": 3,
            "pins": [
                {"location": "https://example.com/a/Parser.git", "state": {"version": "1.3.0"}},
                {"location": "git@example.com:a/logs", "state": {"version": "0.4.1"}},
                {"location": "https://example.com/a/edge", "state": {"branch": "main"}},
            ],
        }
    ),
}
YARN = {
    "package.json": json.dumps(
        {
            "workspaces": {"packages": ["{apps,build}/*"]},
            "dependencies": {"@ui/kit": "^2.1.0", "web": "1.0.0", "forced": "^1"},
            "resolutions": {"forced": "1.0.5"},
        }
    ),
    "build/web/package.json": json.dumps(
        {"name": "web", "devDependencies": {"old": "npm:@ui/kit@^1", "a": "o/r", "late": "^1"}}
    ),
    "yarn.lock": """# yarn lockfile v1

"@ui/kit@>=1 <3", "@ui/kit@^2.1.0":
  version "2.1.3"
  dependencies:
    version "^9"

forced@1.0.5, forced@^1:
  version "1.0.5"

"old@npm:@ui/kit@^1":
  version "1.3.0"
""",
}
CURRENT_YARN = {
    "package.json": json.dumps({"dependencies": {"@ui/kit": "catalog:", "web": "^1"}}),
    "dist/web/package.json": json.dumps({"dependencies": {"old": "npm:left-pad@^1", "b": "^2"}}),
    ".yarnrc.yml": 'catalog:\n  "@ui/kit": ~2.1.0\n',
    "yarn.lock": """__metadata:
  version: 8

"@ui/kit@npm:^2, @ui/kit@npm:~2.1.0":
  version: 2.1.3
  resolution: "@ui/kit@npm:2.1.3"

? "b@npm:^2, b@npm:^2.1"
: version: 2.10.0
  resolution: "b@npm:2.10.0"

"old@npm:left-pad@^1":
  version: 1.3.0
  resolution: "left-pad@npm:1.3.0"

"web@npm:^1, web@workspace:dist/web":
  version: 0.0.0-use.local
  resolution: "web@workspace:dist/web"
""",
}
GO = {
    "svc/go.mod": """module example.com/svc // the service

go 1.24

require "example.com/Lone/v2" v2.3.1
require (
	example.com/own v0.0.0
	example.com/forked v1.0.0
	example.com/kept v1.1.0 // indirectly useful
	example.com/untagged v0.0.0-20240102030405-0123456789ab
	example.com/deep v1.0.0 // indirect
)

replace example.com/own => ../own
replace (
	example.com/forked => example.com/ours/forked v1.0.1
	example.com/kept v1.0.0 => ./old
)
"""
}
CASES = {
    "classic yarn": (
        YARN,
        {"@ui/kit": ("2.1.3", "^2.1.0"), "forced": ("1.0.5", "^1")},
        {"a": ELSEWHERE, "late": "it is declared but not in the lockfile"},
    ),
    "current yarn": (
        CURRENT_YARN,
        {"@ui/kit": ("2.1.3", "~2.1.0"), "b": ("2.10.0", "^2"), "left-pad": ("1.3.0", "^1")},
        {},
    ),
    "go": (
        GO,
        {
            "example.com/Lone/v2": ("v2.3.1", "v2.3.x"),
            "example.com/kept": ("v1.1.0", "v1.1.x"),
            "example.com/untagged": ("v0.0.0-20240102030405-0123456789ab", "v0.0.x"),
        },
        {"example.com/forked": "go.mod replaces it with example.com/ours/forked v1.0.1"},
    ),
    "uv": (
        UV,
        {
            "checker": ("0.4.1", "~=0.4.0"),
            "fancy-lib": ("1.2", ">=1.0", "<2"),
            "numbers": ("2.1.0", "<3"),
        },
        {"forked": ELSEWHERE, "absent": "it is declared but not in the lockfile"},
    ),
    "poetry": (
        POETRY,
        {"alpha": ("1.2.0", "^1.2"), "beta": ("3.1", "~2.0 || ^3")},
        {"gamma": ELSEWHERE},
    ),
    "bun": (BUN, {"@ui/kit": ("2.1.3", "~2.1.0"), "left-pad": ("1.3.0", "^1")}, {"a": ELSEWHERE}),
    "npm 6": (
        OLD_NPM,
        {"a": ("1.0.0", "^1")},
        {"b": "its constraint 'latest' is not a range of versions"},
    ),
    "cargo": (
        CARGO,
        {"libc": ("0.2.100", "=0.2.100"), "rand": ("0.7.3", "0.7"), "shared": ("1.0.9", "1.0")},
        {"forked": ELSEWHERE},
    ),
    "hex": (
        HEX,
        {
            "fast_json": ("1.4.4", "~> 1.2 or ~> 2.0"),
            "live_view": ("1.1.2", "~> 1.1"),
            "ok": ("2.3.0", "~> 2.3"),
            "plug": ("1.16.1", ">= 0.0.0"),
        },
        {"icons": ELSEWHERE, "chosen": "its requirement is not written out in mix.exs"},
    ),
    "gradle": (
        GRADLE,
        {
            "org.example.lint:org.example.lint.gradle.plugin": ("0.5", "0.5"),
            "org.example:logs": ("1.4.5", "[1.4,2.0["),
            "org.example:tools": ("33.0.0-jre", "33.0.0-jre"),
            "web": ("2.3.0", "2.3.0"),
        },
        {"org.example:floating": "'1.+' names no one version; give it a `prefer`"},
    ),
    "swiftpm": (
        SWIFT,
        {"logs": ("0.4.1", '.upToNextMinor(from: "0.4.0")'), "parser": ("1.3.0", 'from: "1.2.0"')},
        {"edge": "it follows a branch, not a version"},
    ),
}


def as_windows_saves_it(text):
    return "\ufeff" + text.replace("\n", "\r\n") + "\r"


@pytest.mark.parametrize("save", [str, as_windows_saves_it])
@pytest.mark.parametrize("case", CASES)
def test_direct_dependencies_are_found_and_the_rest_explained(case, save):
    files, dependencies, unclassified = CASES[case]
    found = stock({path: save(text) for path, text in files.items()})
    assert (locked(found), reasons(found)) == (dependencies, unclassified)
    assert len(found.scopes) == 1


@pytest.mark.parametrize("spoiled", ["<<<<<<< HEAD\n", "[1, 2]", '{"packages": 3, "pins": 3}', ""])
@pytest.mark.parametrize("case", sorted(CASES.keys() - {"gradle", "go"}))
def test_a_spoiled_lockfile_leaves_nothing_looking_current(case, spoiled):
    files = CASES[case][0]
    found = stock(files | {list(files)[-1]: spoiled})
    assert found.dependencies == []
    assert found.unclassified


def test_a_spoiled_manifest_is_named():
    found = stock(UV | {"libs/core/pyproject.toml": "[project"})
    assert reasons(found)["pyproject.toml"].startswith("libs/core/pyproject.toml cannot be read")


@pytest.mark.parametrize(
    ("files", "scope", "reason"),
    [
        ({"package.json": '{"dependencies": {"a": "1"}}'}, "package.json", "no bun.lock or"),
        ({**OLD_NPM, "web/package.json": OLD_NPM["package.json"]}, "web/package.json", "no bun"),
        ({"package.json": OLD_NPM["package.json"], "bun.lockb": ""}, "package.json", "bun.lockb"),
        ({"build.gradle.kts": ""}, "build.gradle.kts", "version catalog"),
        ({"CMakeLists.txt": ""}, "CMakeLists.txt", "C++"),
        ({"api/requirements.txt": "a"}, "a", "not pinned"),
        ({"site/Gemfile": "", **OLD_NPM}, "site/Gemfile", "Ruby"),
        ({"worker/Worker.csproj": ""}, "worker/Worker.csproj", ".NET"),
        ({"tool/Pipfile": "", **UV}, "tool/Pipfile", "uv.lock"),
        ({"tool/setup.py": "setup(install_requires=[])", **UV}, "tool/setup.py", "uv.lock"),
        ({"pyproject.toml": 'project.dynamic = ["dependencies"]'}, "pyproject.toml", "backend"),
        ({"svc/go.mod": "require (\n  example.com/a v1.0.0"}, "svc/go.mod", "not closed"),
        ({"go.mod": "require -modfile=x v1.0.0"}, "go.mod", "not a module and its version"),
    ],
)
def test_what_cannot_be_read_says_why(files, scope, reason):
    assert reason in reasons(stock(files))[scope]


def test_dynamic_dependencies_are_those_that_the_backend_told_uv():
    lock = """[[package]]
name = "app"
source = {editable = "."}
metadata.requires-dist = [{name = "numbers", specifier = "<3"}]
[[package]]
name = "numbers"
version = "2.1.0"
source = {registry = "https://example.com/simple"}"""
    found = stock({"pyproject.toml": 'project.dynamic = ["dependencies"]', "uv.lock": lock})
    assert (locked(found), reasons(found)) == ({"numbers": ("2.1.0", "<3")}, {})
    assert usual_part(found).dependencies == []


def test_a_manifest_that_declares_nothing_needs_no_lockfile():
    found = stock({"pyproject.toml": "[tool.ruff]", "esm/package.json": '{"type": "module"}'})
    assert found.unclassified == ()


@pytest.mark.parametrize("case", CASES)
def test_the_usual_part_leaves_out_yarn_go_and_toml_1_1(case):
    found = stock(CASES[case][0])
    is_usual = case not in ("classic yarn", "current yarn", "go", "cargo")
    assert usual_part(found).dependencies == (found.dependencies if is_usual else [])


def test_a_go_module_that_changes_its_path_has_moved_by_a_major():
    before = stock({"go.mod": "require example.com/a v1.9.0"})
    [moved] = before.moves_to(stock({"go.mod": "require example.com/a/v2 v2.0.0"}))
    assert moved.kind == "major"


def test_moves_are_told_apart_by_scope():
    before = stock(npm_project(a=("*", "1.0.0")) | npm_project("web/", a=("*", "1.0.0")))
    after = stock(npm_project(a=("*", "1.0.0")) | npm_project("web/", a=("*", "1.4.0")))
    [moved] = before.moves_to(after)
    assert (moved.manifest, moved.old, moved.new) == ("web/package.json", "1.0.0", "1.4.0")
    assert moved.kind == "minor"
