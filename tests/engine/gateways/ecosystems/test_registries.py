"""Each registry's protocol, and where its address and credentials come from."""

import gzip
import json
from base64 import b64encode
from pathlib import Path

import pytest

from engine.gateways.ecosystems.registries import addresses
from tests.support.manifests import npm_project, uv_project
from tests.support.package_registry import Reply
from tests.support.repo import Repo

ADA = f"Basic {b64encode(b'ada:s3/cret').decode()}"


def at_home(files):
    Repo(Path.home()).write(files)


def logins(registry):
    return {request.headers.get("authorization") for request in registry.requests}


async def test_python_leaves_out_what_is_yanked_or_needs_a_newer_python(registry, ask):
    registry.python("fancy-lib", "1.0", "1.1", "2.0rc1")
    registry.python("fancy-lib", "1.2", yanked="It eats data")
    registry.python("fancy-lib", "1.3", python=">=2.7,!=3.0.*,<3.9")
    registry.python("fancy-lib", "1.4", python=">=3.12")
    files = uv_project(f"{registry.url}/simple", Fancy_Lib=("", "1.0.0"))
    files["uv.toml"] = 'fork-strategy = "fewest"'
    assert await ask(files) == {"Fancy_Lib": ["1.1", "1.3"]}


async def test_a_python_index_may_answer_in_html(registry, ask):
    registry.routes["/simple/a-b/"] = Reply("""<!DOCTYPE html><body>
        <a href="../../f/a-b-1.0.tar.gz#sha256=00">a-b-1.0.tar.gz</a>
        <a href="a_b-1.1-py3-none-any.whl" data-yanked>x</a> <a href="a_b-1.1.tar.gz">x</a>
        <a href="a_b-1.2.tar.gz" data-yanked="">x</a> <a href="a_b-1.3-py2.7.egg">x</a>
        <a href="a_b-1.4.tar.gz" data-requires-python="&gt;=3.13">x</a>""")
    files = uv_project(f"{registry.url}/simple", ">=3.11,<3.13", **{"a-b": ("", "1.0")})
    assert await ask(files) == {"a-b": ["1.1"]}


@pytest.mark.parametrize(
    ("variables", "files"),
    [
        ({"UV_DEFAULT_INDEX": "http://ada:s3%2Fcret@HOST/simple"}, {}),
        (
            {"UV_INDEX_OUR_OWN_USERNAME": "ada", "UV_INDEX_OUR_OWN_PASSWORD": "s3/cret"},
            {".config/uv/uv.toml": 'index = [{name="our-own", url="URL/simple", default=true}]'},
        ),
        (
            {},
            {
                ".config/pip/pip.conf": "[global]\nindex-url = URL/simple/",
                ".netrc": "machine 127.0.0.1 login ada password s3/cret",
            },
        ),
    ],
)
async def test_a_mirror_stands_in_for_the_public_python_index(
    registry, ask, monkeypatch, variables, files
):
    registry.python("a", "1.0", "1.1")
    monkeypatch.setattr(addresses, "public_root", lambda _: "http://127.0.0.1:1/")
    for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"):
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value.replace("HOST", addresses.host_of(registry.url)))
    at_home({path: text.replace("URL", registry.url) for path, text in files.items()})
    assert await ask(uv_project("http://127.0.0.1:1/simple", a=("", "1.0"))) == {"a": ["1.1"]}
    assert logins(registry) == {ADA}


async def test_a_poetry_source_is_asked_with_its_own_login(registry, ask, monkeypatch):
    registry.python("a", "1.0", "1.1")
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://eve:other@127.0.0.1:1/simple")
    at_home(
        {".config/pypoetry/auth.toml": 'http-basic.ours = {username="ada", password="s3/cret"}'}
    )
    source = f'{{type = "legacy", url = "{registry.url}/simple", reference = "ours"}}'
    files = {
        "pyproject.toml": 'tool.poetry.dependencies.a = "^1"',
        "poetry.lock": f'package = [{{name = "a", version = "1.0", source = {source}}}]',
    }
    assert (await ask(files), logins(registry)) == ({"a": ["1.1"]}, {ADA})


async def test_npm_leaves_out_what_is_deprecated_or_ahead_of_latest(registry, ask):
    for name in ("a", "b"):
        registry.npm(name, "1.1.0", deprecated="Broken")
        registry.npm(name, "1.0.0", "1.2.0", "2.0.0", "2.0.1", latest="1.2.0")
    found = await ask(npm_project(a=("^1", "1.0.0"), b=("^2", "2.0.0")))
    assert found == {"a": ["1.2.0"], "b": ["2.0.1"]}


async def test_a_token_goes_only_to_the_npm_registry_it_is_for(registry, ask, monkeypatch):
    registry.npm("a", "1.0.0")
    registry.npm("@ours/b", "1.0.0", "1.0.1")
    registry.routes["/ours/@ours/b"] = registry.routes.pop("/npm/@ours/b")
    monkeypatch.delenv("npm_config_registry")
    monkeypatch.setenv("TOKEN", "t0ken==")
    place = registry.url.removeprefix("http:")
    at_home({".npmrc": f"registry = {registry.url}/npm\r\n{place}/ours/:_authToken=${{TOKEN}}"})
    files = npm_project(**{"a": ("^1", "1.0.0"), "@ours/b": ("^1", "1.0.0")})
    files[".npmrc"] = f'@ours:registry="{registry.url}/ours/"'
    assert await ask(files) == {"a": [], "@ours/b": ["1.0.1"]}
    sent = {request.path: request.headers.get("authorization") for request in registry.requests}
    assert sent == {"/npm/a": None, "/ours/@ours/b": "Bearer t0ken=="}


async def test_bun_has_its_own_settings(registry, ask, monkeypatch):
    registry.npm("a", "1.0.0", "1.0.1")
    monkeypatch.delenv("npm_config_registry")
    lock = {"workspaces": {"": {"dependencies": {"a": "^1"}}}, "packages": {"a": ["a@1.0.0"]}}
    files = {
        "package.json": '{"dependencies": {"a": "^1"}}',
        "bun.lock": json.dumps(lock),
        "bunfig.toml": f'install.registry = {{url = "{registry.url}/npm", token = "t0ken"}}',
    }
    assert (await ask(files), logins(registry)) == ({"a": ["1.0.1"]}, {"Bearer t0ken"})


def crate_project(source):
    return {
        "Cargo.toml": 'dependencies.Dice = "0.7"',
        "Cargo.lock": f'package = [{{name = "Dice", version = "0.7.0", source = "{source}"}}]',
    }


PUBLIC_CRATES = "registry+http://127.0.0.1:1/rust-lang/index"


async def test_cargo_follows_source_replacement_and_leaves_out_what_is_yanked(registry, ask):
    registry.crate("dice", "0.7.0", "0.7.1")
    registry.crate("dice", "0.7.2", yanked=True)
    at_home(
        {
            ".cargo/config.toml": f'registries.ours.index = "sparse+{registry.url}/cargo/"',
            ".cargo/credentials.toml": 'registries.ours.token = "t0ken"',
        }
    )
    files = crate_project(PUBLIC_CRATES)
    files[".cargo/config.toml"] = 'source.crates-io.replace-with = "ours"'
    assert (await ask(files), logins(registry)) == ({"Dice": ["0.7.1"]}, {"t0ken"})


@pytest.mark.parametrize(
    ("source", "advice"),
    [(PUBLIC_CRATES, "run `cargo fetch`"), ("registry+http://127.0.0.1:1/ours.git", "sparse+")],
)
async def test_cargo_without_a_sparse_index_says_what_to_do(ask, source, advice):
    assert advice in (await ask(crate_project(source)))["Dice"]


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def hex_project(repository):
    return {
        "mix.exs": '[{:plug, "~> 1.0"}]',
        "mix.lock": f'%{{\n "plug": {{:hex, :plug, "1.0.0", "a", [], [], "{repository}", "b"}}\n}}',
    }


async def test_hex_leaves_out_what_is_retired_and_keeps_keys_from_mirrors(registry, ask):
    retired = field(4, bytes([1 << 3, 2]))
    releases = [field(1, b"1.0.0"), field(1, b"1.1.0"), field(1, b"1.2.0") + retired]
    package = b"".join(field(1, each + field(2, b"sum")) for each in releases) + field(2, b"plug")
    page = Reply(gzip.compress(field(1, package) + field(2, b"signature")))
    registry.routes |= {"/hex/packages/plug": page, "/acme/packages/plug": page}
    acme = f'#{{auth_key => <<"k3y">>,\n url => <<"{registry.url}/acme">>}}'
    repositories = f'#{{<<"hexpm">> => #{{auth_key => <<"own">>}}, <<"hexpm:acme">> => {acme}}}'
    at_home({".hex/hex.config": f"{{'$repos',{repositories}}}."})
    assert await ask(hex_project("hexpm")) == await ask(hex_project("hexpm:acme"))
    assert await ask(hex_project("hexpm")) == {"plug": ["1.1.0"]}
    assert [each.headers.get("authorization") for each in registry.requests] == [None, "k3y"]
    assert "mix hex.repo add other" in (await ask(hex_project("other")))["plug"]


def metadata(*versions):
    listed = "".join(f"<version>{each}</version>" for each in versions)
    return Reply(f"<metadata><versioning><versions>{listed}</versions></versioning></metadata>")


async def test_a_shared_gradle_version_moves_only_to_what_all_have(registry, ask, monkeypatch):
    monkeypatch.delenv("FOUNDRY_MAVEN_REPOSITORIES")
    registry.routes["/mirror/org/web/core/maven-metadata.xml"] = metadata("1.0", "1.1", "1.2")
    plugin = "/built/org/web/org.web.gradle.plugin/maven-metadata.xml"
    registry.routes[plugin] = metadata("1.0", "1.1")
    at_home(
        {
            ".m2/settings.xml": f"""<settings xmlns="urn:example"><mirrors><mirror><id>m</id>
            <mirrorOf>*</mirrorOf><url>{registry.url}/mirror</url></mirror></mirrors><servers>
            <server><id>m</id><username>ada</username><password>s3/cret</password></server>
            </servers></settings>"""
        }
    )
    found = await ask(
        {
            "settings.gradle.kts": f'maven {{ name = "b"\n url = uri("{registry.url}/built") }}',
            "gradle/libs.versions.toml": """versions.web = "1.0"
            libraries.core = {module = "org.web:core", version.ref = "web"}
            libraries.phone = "org.phone:ui:1.0"
            plugins.web = {id = "org.web", version.ref = "web"}""",
        }
    )
    assert found["web"] == ["1.1"]
    assert "FOUNDRY_MAVEN_REPOSITORIES" in found["org.phone:ui"]
    sent = {(each.path[:6], each.headers.get("authorization")) for each in registry.requests}
    assert sent == {("/mirro", ADA), ("/built", None)}


async def test_swift_releases_are_the_tags_of_the_mirror(world, ask):
    repo = world.repository("parser", origin=False)
    for tag in ("1.0.0", "v1.1.0", "1.2", "2.0.0-beta.1", "nightly"):
        repo.git("tag", "--annotate", "--message", tag, tag)
    mirrors = {"object": [{"original": "/original/parser", "mirror": str(repo.path)}]}
    pins = [
        {"location": f"/original/{name}", "state": {"version": "1.0.0"}}
        for name in ("parser", "gone")
    ]
    found = await ask(
        {
            "Package.swift": "".join(
                f'.package(url: "{p["location"]}", from: "1.0.0")' for p in pins
            ),
            "Package.resolved": json.dumps({"pins": pins}),
            ".swiftpm/configuration/mirrors.json": json.dumps(mirrors),
        }
    )
    assert found == {"parser": ["1.1.0", "1.2.0"], "gone": "git cannot list its repository's tags"}
