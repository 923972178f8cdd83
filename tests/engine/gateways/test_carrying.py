"""Two versions of a change compare without what trunk gained between them."""

from engine.gateways.git import Repository
from engine.gateways.git.carrying import carried_tree
from tests.support.repo import Repo

TEXT = "".join(f"{number}\n" for number in range(9))


async def test_both_sides_are_kept_and_the_work_wins_a_conflict(home, tmp_path):
    names = ["both é", "clash", "binary", "dropped"]
    repo = Repo.create(tmp_path / "app", dict.fromkeys(names, TEXT))
    base = repo.tip()
    theirs = dict.fromkeys(names, TEXT.replace("0", "trunk"))
    onto = repo.commit(theirs | {"binary": "\0trunk", "arrived": "new"})
    repo.git("switch", "--detach", base)
    repo.git("rm", "dropped")
    ours = {"both é": TEXT.replace("8", "work"), "clash": TEXT.replace("0", "work")}
    work = repo.commit(ours | {"binary": "\0work"})
    tree = await carried_tree(await Repository.open(home, repo.path), base, work, onto)
    assert {name: repo.git("show", f"{tree}:{name}") for name in [*names[:3], "arrived"]} == {
        "both é": TEXT.replace("0", "trunk").replace("8", "work").strip(),
        "clash": TEXT.replace("0", "work").strip(),
        "binary": "\0work",
        "arrived": "new",
    }
    assert "dropped" not in repo.git("ls-tree", tree)
    assert repo.git("status", "--porcelain") == ""
