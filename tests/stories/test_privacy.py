"""A key that everything prints, and a home that others could once read."""

import json
import shlex

from tests.support.repo import GATE

KEY = "sk-dummy-0123456789abcdef"


def test_a_key_reaches_no_file_or_alert_and_the_home_is_private(world, monkeypatch):
    monkeypatch.setenv("EXAMPLE_API_KEY", KEY)
    world.project("app", gates=[GATE | {"command": 'echo "denied: $EXAMPLE_API_KEY"; false'}])
    world.providers(scripted={"pass_env": ["EXAMPLE_API_KEY"]})
    review = """printf '{"verdict": "defect", "diagnosis": "It prints %s"}' "$EXAMPLE_API_KEY" """
    world.agent("touch new; echo $EXAMPLE_API_KEY; echo $EXAMPLE_API_KEY >&2", review)
    alerts, home = world.root / "alerts", world.home.root
    command = ["/bin/sh", "-c", f"cat >> {shlex.quote(str(alerts))}"]
    world.home.notifications.write_text(json.dumps({"command": command}))
    the_owners = set(home.iterdir())
    home.chmod(0o755)

    item = world.task(objective=f"Try {KEY} on staging", code=3)
    world.quiet()

    stars = "*" * len(KEY)
    assert (item["objective"], item["reason"]) == (f"Try {stars} on staging", f"It prints {stars}")
    assert f"It prints {stars}" in alerts.read_text()
    files = [path for path in home.rglob("*") if path.is_file()]
    assert [path for path in (alerts, *files) if KEY.encode() in path.read_bytes()] == []
    written = [home, *(set(files) - the_owners)]
    assert [path for path in written if path.stat().st_mode & 0o077] == []


def test_a_key_in_the_agents_notes_reaches_neither_trunk_nor_the_evidence(world, repo, monkeypatch):
    monkeypatch.setenv("EXAMPLE_API_KEY", KEY)
    outside = world.root / "outside"
    outside.write_text(KEY)
    notes = f"echo 'Use {KEY}' > .foundry/commit-message; ln -s {outside} .foundry/link"
    world.agent(f"touch new; mkdir -p .foundry; {notes}")

    world.task()

    assert repo.subjects()[0] == f"Use {'*' * len(KEY)}"
    [kept] = world.home.evidence.rglob("commit-message")
    assert (KEY in kept.read_text(), kept.stat().st_mode & 0o777) == (False, 0o600)
    assert outside.read_text() == KEY


def test_a_shared_folder_is_not_taken_from_its_other_users(home):
    home.root.mkdir()
    home.root.chmod(0o1777)
    home.create()
    assert home.root.stat().st_mode & 0o7777 == 0o1777
