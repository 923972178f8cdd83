"""The same task gives the same result in any locale."""

import os
import shutil
import subprocess

import pytest

from engine.gateways.git.commands import Git, GitError

OBJECTIVE = "Füge İı 日本語 hinzu"
NO_UTF8 = {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
GERMAN, LATIN_1 = "de_DE.UTF-8", "fr_FR.ISO-8859-1"


@pytest.fixture(scope="session")
def built_locales(tmp_path_factory):
    """macOS has them all already, and no use for LOCPATH."""
    folder = tmp_path_factory.mktemp("locales")
    for name in (GERMAN, LATIN_1, "tr_TR.ISO-8859-9") if shutil.which("getent") else ():
        language, charset = name.split(".")
        built = subprocess.run(["localedef", "-i", language, "-f", charset, folder / name])
        assert built.returncode == 0, "these tests need the system's `locales` package"
    return folder


@pytest.fixture(autouse=True)
def only_those_locales(built_locales, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LC_", "LANG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOCPATH", str(built_locales))


@pytest.mark.parametrize(
    "locale",
    [
        {"LANG": GERMAN, "LANGUAGE": "de"},
        {"LANG": "C"},
        {"LC_ALL": LATIN_1, "LANGUAGE": "fr"},
        {"LANG": "tr_TR.ISO-8859-9"},
        {"LANG": "POSIX"},
    ],
    ids=lambda locale: next(iter(locale.values())),
)
def test_text_and_paths_survive_and_gates_and_hooks_get_the_owners_locale(world, locale):
    seen = world.root / "seen"
    tell = f'echo "$LANG/$LC_ALL/$LC_CTYPE/$LANGUAGE" >> {seen}'
    gate = {"name": "prüfen", "command": f"test -e 日本é.txt && {tell}", "required": True}
    repo = world.repository("my café 日本", gates=[gate])
    repo.hook("pre-commit", tell)
    world.agent("touch 日本é.txt; echo Fertig ✓")
    env = locale | NO_UTF8

    world.foundry(
        "registry", "add", "--path", repo.path, "--name", "app", "--agent", "scripted", env=env
    )
    item = world.task(objective=OBJECTIVE, env=env)

    assert item["objective"] == repo.subjects()[0] == OBJECTIVE
    assert "日本é.txt" in repo.files()
    assert "my café 日本" in world.home.registry.read_text()
    assert OBJECTIVE in world.foundry("queue", "show", item["id"], env=env).out
    owners = "/".join(locale.get(name, "") for name in ("LANG", "LC_ALL", "LC_CTYPE", "LANGUAGE"))
    assert set(seen.read_text().splitlines()) == {owners}


def test_words_typed_in_a_latin_1_terminal_keep_their_accents(world, repo):
    typed = os.fsdecode("Ajoute un café".encode("latin-1"))
    item = world.task("--no-wait", "--offline", objective=typed, env={"LC_ALL": LATIN_1})
    assert item["objective"] == "Ajoute un café"


@pytest.mark.parametrize("hooks", [False, True])
async def test_foundry_reads_git_in_english(repo, tmp_path, monkeypatch, hooks):
    monkeypatch.setenv("LC_ALL", GERMAN)
    monkeypatch.setenv("LANGUAGE", "de:fr")
    git = Git(repo.path, tmp_path / "lock")
    with pytest.raises(GitError, match="couldn't find remote ref"):
        await git.write("fetch", "origin", "absent", hooks=hooks)
    with pytest.raises(GitError, match="unknown revision"):
        await git.read("log", "absent")


def test_an_encoding_chosen_for_python_does_not_end_a_command(world):
    assert "✓" in world.foundry("doctor", code=None, env={"PYTHONIOENCODING": "latin-1"}).out
