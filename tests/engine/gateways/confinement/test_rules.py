from pathlib import Path

import pytest

from engine.gateways.confinement import macos
from engine.gateways.confinement.credentials import without_secrets
from engine.gateways.confinement.layout import Unconfinable
from engine.gateways.confinement.planning import lay_out
from engine.gateways.confinement.refusals import refusals
from engine.gateways.confinement.sandbox import Sandbox
from stores.errors import SettingsError
from stores.settings.document import validate
from stores.settings.registry import Project, Registry
from tests.support.confinement import Owner

ENTRY = {"name": "app", "path": "/app", "branch": "main"}


@pytest.mark.parametrize(
    ("entry", "confined"),
    [
        ({}, False),
        ({"gate_sandbox": True}, True),
        ({"gate_image": "tools"}, True),
        ({"gate_image": " "}, False),
        ({"gate_image": "tools", "gate_sandbox": False}, False),
    ],
)
def test_when_a_project_is_confined(entry, confined):
    assert validate(Project, ENTRY | entry, "it").confines_gates is confined


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"gate_sandbox": "yes"}, "valid boolean"),
        ({"gate_read": ["~"]}, "whole home"),
        ({"gate_write": ["/"]}, "whole home"),
        ({"gate_read": ["~/code/.."]}, "whole home"),
        ({"gate_read": ["data"]}, "absolute path"),
        ({"gate_env": ["KEY=value"]}, "without its value"),
    ],
)
def test_an_allowance_that_is_refused(entry, said):
    with pytest.raises(SettingsError, match=said):
        validate(Project, ENTRY | entry, "it")


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (
            "index-url = https://me:p@ss@example.com/simple",
            "index-url = https://example.com/simple",
        ),
        ("@acme:registry=https://example.com/", "@acme:registry=https://example.com/"),
        ("//example.com/:_authToken=abc", ""),
        ("//example.com/:_password = abc", ""),
        ('token = "abc"', ""),
        ("  npmAuthIdent: me:abc", ""),
    ],
)
def test_package_settings_lose_their_secrets(line, kept):
    assert without_secrets(line) == kept


@pytest.mark.parametrize(
    ("output", "flags"),
    [
        ("cat: HOME/data/a: No such file or directory", [("--gate-read", "HOME/data/a")]),
        ("touch: cannot touch 'HOME/data/b': No such file", [("--gate-write", "HOME/data")]),
        ("curl: (6) Could not resolve host: example.com", [("--gate-network", "true")]),
        ("KeyError: 'APP_LICENCE'", [("--gate-env", "APP_LICENCE")]),
        ("/bin/sh: 1: HOME/never/there: not found, on the PATH", []),
    ],
)
def test_what_an_output_says_was_refused(home, monkeypatch, output, flags):
    user = Path.home()
    (user / "data").mkdir()
    (user / "data/a").touch()
    monkeypatch.setenv("APP_LICENCE", "yes")
    sandbox = Sandbox.around(home.root, home, Registry(), home.root)
    found = refusals(sandbox, home, "make", output.replace("HOME", str(user)))
    assert [it.flag for it in found] == [(a, b.replace("HOME", str(user))) for a, b in flags]


def test_the_profile_for_macos_names_only_what_is_allowed(world, repo, monkeypatch):
    """Only its text, since no test runs on macOS."""
    with Owner(world, repo, monkeypatch) as owner:
        around = Sandbox.around(owner.worktree, owner.home, Registry(), owner.home.steps)
        sandbox = around.but(git_dir=repo.path / ".git")

        def profile():
            folder = sandbox.new_folder()
            return macos.profile(lay_out(sandbox, macos.MacSandbox(), folder, owner.worktree, {}))

        with pytest.raises(Unconfinable, match="may hold a login"):
            profile()
        repo.git("remote", "remove", "forge")
        repo.git("config", "--unset", "http.extraHeader")
        rules = profile()
    assert f'file-write* network-bind network-outbound (subpath "{owner.worktree}"))' in rules
    assert f'(deny file-write* (subpath "{owner.worktree}/.git"))' in rules
    assert f'(allow file-read* (subpath "{owner.user}/.cargo/bin"))' in rules
    assert not [it for it in (f'"{owner.user}"', ".ssh", "(remote ip)") if it in rules]
