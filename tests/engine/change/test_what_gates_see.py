"""The gates see exactly the commit, and the commit holds exactly the agent's change."""

import os

import pytest

from engine.gateways.git.index import respelled
from stores.work.items import State
from tests.support.repo import GATE
from tests.support.world import COMPLETE

SCRIPT = {"t.sh": "test ! -e broken\n"}
SAME_SIZE = "cp -p t.sh .t; echo 'true #0123456789' > t.sh; touch -r .t t.sh; rm .t"
HIDING = {
    "skip-worktree": "git update-index --skip-worktree t.sh; echo true > t.sh",
    "assume-unchanged": "git update-index --assume-unchanged t.sh; echo true > t.sh",
    "ignoreStat": "git config core.ignoreStat true; rm t.sh; git checkout t.sh; echo true > t.sh",
    "same size and time": (
        "git config core.trustctime false; touch -t 200101010000 t.sh; git status;"
        f" cp t.sh .old; {SAME_SIZE}; rm .old"
    ),
}
CRLF = b"one\r\ntwo\r\n"


def gate(command, name="check"):
    return {"name": name, "command": command, "required": True}


def changed(repo, ref="main"):
    return set(repo.git("diff-tree", "-r", "--name-only", f"{ref}^", ref).splitlines())


@pytest.mark.parametrize("how", [["--cone"], ["--no-cone"], ["--cone", "--sparse-index"]], ids=str)
async def test_a_sparse_checkout_hides_nothing_from_the_gates_and_stays_sparse(world, task, how):
    files = {"api/check.sh": "test ! -e broken\n", "web/check.sh": "true\n"}
    repo = world.project("app", files, [gate("for it in */check.sh; do sh $it || exit; done")])
    repo.git("sparse-checkout", "set", *how, "web")
    world.agent("touch broken")
    assert (await task()).reason == "required gate failed: check"

    world.agent("echo '# more' | tee -a api/check.sh >> web/check.sh; git add -A")
    assert (await task()).state is State.LANDED
    assert changed(repo) == {"api/check.sh", "web/check.sh"}
    assert (repo.status(), (repo.path / "api").exists()) == ("", False)


@pytest.mark.parametrize("trick", HIDING.values(), ids=HIDING)
async def test_an_edit_that_the_agent_hid_from_git_is_part_of_the_change(world, task, trick):
    repo = world.project("app", SCRIPT, [gate("sh t.sh")])
    world.agent(f"touch broken; {trick}")
    item = await task()
    assert changed(repo) == {"broken", "t.sh"}
    assert "+true" in world.prompt(item.id, "review")


@pytest.mark.parametrize(
    ("who", "trick"),
    [
        *(("gate", trick) for trick in HIDING.values()),
        ("gate", "git sparse-checkout set --no-cone /README.md"),
        ("setup", HIDING["skip-worktree"]),
        ("agent", "git sparse-checkout set --no-cone /README.md /broken"),
        ("post-commit", "git sparse-checkout set --no-cone /README.md /broken"),
    ],
)
async def test_nothing_hides_a_tracked_file_from_a_later_gate(world, task, who, trick):
    gates = [gate(trick if who == "gate" else "true", "first"), gate("! test -e t.sh || sh t.sh")]
    repo = world.project("app", SCRIPT, gates, setup_command=trick if who == "setup" else None)
    if who == "post-commit":
        repo.hook(who, trick)
    world.agent(f"touch broken; {trick if who == 'agent' else ''}")
    item = await task()
    assert item.reason == "required gate failed: check"
    assert changed(repo, item.outcome.preservation_ref) == {"broken"}


@pytest.mark.parametrize(
    "trick", [HIDING["skip-worktree"], "echo true > local.sh"], ids=["hidden edit", "ignored file"]
)
async def test_what_a_reviewer_leaves_does_not_help_the_gates_after_a_rebase(world, task, trick):
    files = SCRIPT | {".gitignore": "local.sh\n"}
    repo = world.project("app", files, [gate("test -e local.sh || sh t.sh")])
    owner = f"git -C {repo.path} -c user.name=O -c user.email=o@example.com"
    move = f"touch {repo.path}/broken; {owner} add broken; {owner} commit -qm Break"
    world.agent(review=f"""{trick}; {move}; echo '{{"verdict": "{COMPLETE["verdict"]}"}}'""")
    assert (await task()).outcome.land_blocked == "trunk_moved_gates_failed"


@pytest.mark.parametrize(
    ("agent", "needs"),
    [
        ("touch local.cfg", "local.cfg"),
        ("touch it; echo it >> .gitignore", "it"),
        ("mkdir -p empty/folder", "empty/folder"),
        ("mkdir -p .foundry; touch .foundry/helper", ".foundry/helper"),
        ("touch conf/local.cfg", "conf/local.cfg"),
        ("git rm -q --cached kept; echo kept >> .gitignore", "kept"),
    ],
)
async def test_a_gate_cannot_pass_on_what_is_not_in_the_commit(world, task, agent, needs):
    files = {".gitignore": "local.cfg\n", "kept": ""}
    repo = world.project("app", files, [gate(f"test -e {needs}")], copy=["conf/.env"])
    repo.write({"conf/.env": "A=1"})
    world.agent(f"touch new; {agent}")
    assert (await task()).reason == "required gate failed: check"


async def test_gates_see_what_was_provided_and_installed_and_the_reviewer_the_scratch(world, task):
    needs = "test -d out/logs && cat deps/added web/node_modules/x env/lib && grep -x A=1 .env"
    files = {".gitignore": "deps\nnode_modules\nenv\n.env\n", "web/package.json": "{}"}
    setup = "mkdir -p deps out/logs; touch deps/first"
    repo = world.project("app", files, [gate(needs)], copy=[".env"], setup_command=setup)
    repo.write({".env": "A=1\n"})
    world.agent(
        "mkdir web/node_modules env .foundry; echo A=2 > .env;"
        " touch new deps/added web/node_modules/x env/lib env/pyvenv.cfg .foundry/log",
        """test -e .foundry/log && echo '{"verdict": "complete"}'""",
    )
    assert (await task()).state is State.LANDED
    assert changed(repo) == {"new"}


@pytest.mark.parametrize(
    "then", ["git add -f a.log", "git add -Nf a.log", "git add -f a.log; git add -N new"]
)
async def test_an_ignored_file_that_the_agent_added_lands_whole(world, task, then):
    repo = world.project("app", {".gitignore": "*.log\n"}, [gate("grep x a.log new")])
    world.agent(f"echo x | tee a.log > new; {then}")
    await task()
    assert (repo.show("a.log"), repo.show("new")) == ("x", "x")


async def test_an_index_that_the_agent_ruined_loses_nothing(world, repo, task):
    world.agent('touch new; echo junk > "$(git rev-parse --git-path index)"')
    await task()
    assert changed(repo) == {"new"}


@pytest.mark.parametrize("how", ["chmod +x t.sh", "git update-index --chmod=+x t.sh"])
async def test_modes_and_links_are_real_whatever_the_owners_disk_supports(world, task, how):
    repo = world.project("app", SCRIPT, [gate("./t.sh && test -L link")])
    (repo.path / "link").symlink_to("t.sh")
    repo.git("add", "link")
    repo.git("commit", "-m", "Link")
    repo.git("config", "core.fileMode", "false")
    repo.git("config", "core.symlinks", "false")
    world.agent(how)
    assert (await task()).state is State.LANDED
    assert repo.git("ls-tree", "main", "t.sh").startswith("100755")


@pytest.mark.parametrize("replaced", ["t.sh", ".hone-gates.json"])
async def test_a_replace_ref_changes_nothing_that_is_checked(world, task, replaced):
    repo = world.project("app", SCRIPT, [gate("sh t.sh", "check"), GATE | {"name": "other"}])
    world.agent(
        f"sed 's/test ! -e broken/true/; s/sh t.sh/true/' {replaced} > .fake; touch broken;"
        f" git replace HEAD:{replaced} $(git hash-object -w .fake); rm .fake {replaced};"
        f" git checkout {replaced}"
    )
    await task()
    repo.git("replace", "-d", repo.git("replace", "-l"))
    assert repo.subjects() == ["Start"]


def with_rule(world, rule, content, gates=(GATE,)):
    """The file was committed before there was a rule, so git now calls it modified."""
    repo = world.project("app", {"old.txt": content}, gates)
    repo.git("config", "filter.grow.clean", "sed s/^/x/")
    repo.commit({".gitattributes": f"old.txt {rule}\n"})
    os.utime(repo.path / "old.txt", (1, 1))
    return repo


@pytest.mark.parametrize(
    ("rule", "content"),
    [
        ("text eol=lf", CRLF),
        ("text eol=crlf", b"one\r\ntwo\n"),
        ("ident", b"$Id: 1234 $\n"),
        ("filter=grow", b"one\n"),
    ],
)
async def test_an_untouched_file_that_git_would_store_otherwise_stays_out(
    world, task, rule, content
):
    repo = with_rule(world, rule, content)
    world.agent("touch new old.txt; git add -A")
    item = await task()
    assert (item.state, changed(repo)) == (State.LANDED, {"new"})


@pytest.mark.parametrize("rule", ["text eol=lf", "text=auto", "text eol=crlf", "-text"])
async def test_a_new_attributes_file_brings_no_untouched_file_along(world, task, rule):
    repo = world.project("app", {"old.txt": b"one\r\ntwo\n", "lf.txt": "one\n"})
    repo.git("config", "core.autocrlf", "true")
    world.agent(f"echo '*.txt {rule}' > .gitattributes; touch *.txt")
    item = await task()
    assert (item.state, changed(repo)) == (State.LANDED, {".gitattributes"})


async def test_a_real_edit_to_such_a_file_lands_even_after_a_rebase(world, task):
    repo = with_rule(world, "text eol=lf", CRLF, [gate("! grep -q \"$(printf '\\r')\" old.txt")])
    owner = f"git -C {repo.path} -c user.name=O -c user.email=o@example.com"
    world.agent(f"echo three >> old.txt; {owner} commit -q --allow-empty -m Moved")
    assert (await task()).state is State.LANDED
    assert ((repo.path / "old.txt").read_bytes(), repo.status()) == (b"one\ntwo\nthree\n", "")


async def test_the_owners_real_edit_to_such_a_file_blocks_and_is_kept(world, task):
    repo = with_rule(world, "text eol=lf", CRLF)
    repo.write({"old.txt": b"one\r\n2\r\n"})
    world.agent("echo three >> old.txt")
    assert (await task()).outcome.land_blocked == "checkout_not_ready"
    assert (repo.path / "old.txt").read_bytes() == b"one\r\n2\r\n"


async def test_gates_do_not_see_what_a_filter_strips(world, task):
    files = {".gitattributes": "a.txt filter=strip\n", "a.txt": "one\n"}
    repo = world.project("app", files, [gate("grep local a.txt")])
    repo.git("config", "filter.strip.clean", "sed /local/d")
    world.agent("echo local >> a.txt; touch new")
    assert (await task()).reason == "required gate failed: check"


@pytest.mark.parametrize("ignorecase", ["true", "false"])
@pytest.mark.parametrize("move", ["mv", "git mv"])
async def test_a_rename_in_case_alone_lands(world, task, ignorecase, move):
    repo = world.project("app", {"notes.txt": "1", "docs/a.txt": "2"})
    repo.git("config", "core.ignorecase", ignorecase)
    world.agent(f"{move} notes.txt Notes.txt; {move} docs tmp; {move} tmp Docs")
    await task()
    assert repo.files() == {"README.md", ".hone-gates.json", "Notes.txt", "Docs/a.txt"}
    assert ((repo.path / "Docs/a.txt").read_text(), repo.status()) == ("2", "")


def test_a_new_spelling_is_read_from_the_folder(tmp_path):
    (tmp_path / "Docs").mkdir()
    for name in ("Docs/a", "Notes", "same"):
        (tmp_path / name).touch()
    found = dict(respelled(tmp_path, {"docs/a", "docs/deleted", "notes", "same", "SAME"}))
    assert found == {"docs/a": "Docs/a", "notes": "Notes"}


@pytest.mark.parametrize("rewrite", ["echo true > t.sh", SAME_SIZE], ids=["shorter", "same size"])
async def test_gates_do_not_see_an_edit_that_a_local_attribute_keeps_out(world, task, rewrite):
    repo = world.project("app", SCRIPT, [gate("sh t.sh")])
    repo.write({".git/info/attributes": "t.sh filter=pin\n"})
    repo.git("config", "filter.pin.clean", "git show HEAD:t.sh")
    world.agent(f"touch broken; {rewrite}")
    assert (await task()).reason == "required gate failed: check"
