"""A project with `gate_sandbox`, from the command to trunk."""

from pathlib import Path

from tests.support.confinement import SECRET


def only_confined():
    """A command that fails if it can see the owner's key."""
    key = Path.home() / ".ssh/id_ed25519"
    key.parent.mkdir(exist_ok=True)
    key.write_text(SECRET)
    return f"test ! -e {key}"


def test_setup_gates_fixes_and_hooks_are_confined_and_their_work_lands(world):
    check = only_confined()
    gate = {
        "name": "test",
        "command": f"{check} && test -e installed && test -e fixed",
        "fix_command": f"{check} && touch fixed",
        "required": True,
    }
    repo = world.project("app", gates=[gate], setup_command=f"{check} && touch installed")
    world.foundry("registry", "edit", "app", "--gate-sandbox", "--push", "true")
    repo.hook("pre-commit", f"{check} && git diff --cached --name-only > staged && git add staged")
    repo.hook("commit-msg", f'{check} && echo "Checked: yes" >> "$1"')
    repo.hook("pre-push", f"{check} && read -r _ commit _ && git cat-file -e $commit")
    repo.hook("post-merge", f"touch {world.root}/merged")

    item = world.task()

    assert item["state"] == "landed"
    assert {"fixed", "staged"} <= repo.origin.files()
    assert f"{item['id']}.txt" in repo.show("staged")
    assert "Checked: yes" in repo.git("log", "-1", "--format=%B")
    assert not (world.root / "merged").exists()
