import os
import plistlib
import re
import sys
from pathlib import Path

from engine.control.host import service

AWKWARD = '/opt/100% $HOME/it\'s "<here>"'


def test_install_writes_what_show_prints_and_keeps_what_was_there(world):
    env = {"PATH": f"/opt/tools:{os.defpath}", "ANTHROPIC_API_KEY": "a-key-to-keep"}
    written = world.foundry("service", "install", "--json", env=env).json
    path = Path(written["path"])
    assert path.is_relative_to(Path.home())
    assert path.read_text() == world.foundry("service", "show", env=env).out
    assert env["PATH"] in path.read_text()
    assert str(world.home.root) in path.read_text()
    assert "a-key-to-keep" not in path.read_text()

    path.write_text("edited")
    assert "is kept as" in world.foundry("service", "install").out
    assert (world.home.root / f"{path.name}.previous").read_text() == "edited"


async def test_on_macos_it_is_a_launch_agent(store, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("PATH", AWKWARD)
    found = service.describe(store)
    job = plistlib.loads(found.content.encode())
    assert found.path == Path.home() / "Library/LaunchAgents" / f"{job['Label']}.plist"
    assert job["EnvironmentVariables"]["PATH"] == AWKWARD
    assert job["ProgramArguments"][-1] == "headless"
    assert job["KeepAlive"] is job["AbandonProcessGroup"] is True


async def test_every_documented_variable_is_carried_except_a_secret(store, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/settings.md").read_text()
    documented = set(re.findall(r"`(FOUNDRY_[A-Z_]+)`", page.partition("## Environment")[2]))
    documented -= set(store.home.environment())
    for name in documented:
        monkeypatch.setenv(name, "7")
    content = service.describe(store).content
    assert "FOUNDRY_SUPPLY_CHAIN_REMEDIATE=7" in content
    assert all(re.search("SECRET|TOKEN$", name) for name in documented if name not in content)
    assert "FOUNDRY_WEBHOOK_SECRET" not in content


def test_an_address_with_a_login_is_left_out_and_named(world):
    env = {"FOUNDRY_MAVEN_REPOSITORIES": "https://a.example/m2 https://me:pw@b.example/m2"}
    done = world.foundry("service", "install", "--json", env=env)
    assert "b.example" not in done.json["content"]
    assert "FOUNDRY_MAVEN_REPOSITORIES holds a login" in done.err
