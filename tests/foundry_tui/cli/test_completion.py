import os
import subprocess

from tests.support.world import FOUNDRY

IN_BASH = """
eval "$(foundry completion bash)"
compopt() { echo "$2"; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_foundry_completion foundry
echo "${COMPREPLY[@]}"
"""


def offered(*words):
    path = f"{FOUNDRY.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", IN_BASH, "bash", "foundry", *words],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    return done.stdout.split()


def test_bash_completes_commands_flags_projects_and_items(world, repo):
    world.project("other")
    item = world.submit("--offline")

    assert offered("queue", "rec") == ["reconcile"]
    assert offered("task", "--no-l") == ["--no-land"]
    assert offered("task", "a") == ["app"]
    assert offered("queue", "--project", "") == ["app", "other"]
    assert offered("queue", "hold", "wi_") == [item]
    assert offered("trace", item[3:6]) == [item[3:]]
    assert offered("validate", "app", "o") == ["other"]
    assert offered("task", "--agent", "c") == ["claude", "codex"]


def test_a_name_is_completed_as_what_its_group_is_about(world, repo):
    world.with_built_in_sentinels()
    assert offered("sentinel", "show", "ops") == ["ops-digest"]
    assert offered("registry", "edit", "") == ["app"]
    assert offered("campaign", "show", "") == []


def test_a_path_is_left_to_the_shells_own_completion(world):
    for words in (["import"], ["bucket", "run", "app", "--units"], ["workflow", "validate"]):
        assert offered(*words, "") == ["default"]


def test_a_home_that_cannot_be_read_offers_nothing(world):
    world.home.database.write_text("not a database" * 100)
    assert offered("queue", "show", "") == []
