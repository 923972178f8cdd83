import pytest

from engine.control.host.doctor import examine
from engine.control.projects import registry, setup
from engine.control.projects.registry import ProjectFields
from engine.control.work.tasks import NewTask, submit_task
from engine.gateways.forges import forge_for
from stores.errors import InvalidInput
from stores.work.items import State
from tests.support.gitlab import GITLAB_TOKEN
from tests.support.repo import gates_file
from tests.support.world import GATE


def on(forge, host, **more):
    return {"forge": forge, "forge_url": f"https://{host}", **more}


async def recommended(store, repo, address):
    repo.git("remote", "set-url", "origin", address)
    plan = await setup.plan(store, ProjectFields(path=repo.path))
    return {k: v for k, v in plan.recommended.items() if k.startswith("forge") or k == "repo"}


async def test_setup_tells_the_forge_from_the_remotes_name(world, store):
    repo = world.repository("app")
    for address, keys in {
        "git@github.com:acme/app.git": {"forge": "github"},
        "ssh://git@ssh.github.com:443/acme/app": {"forge": "github"},
        "https://me:pw@GitHub.example.com/acme/app/": on("github", "github.example.com"),
        "git@gitlab.example.com:a/b/c.git": on("gitlab", "gitlab.example.com", repo="a/b/c"),
        "https://gitea.example.com:3000/git/acme/app": on("gitea", "gitea.example.com:3000/git"),
        "/srv/git/acme/app.git": {},
    }.items():
        assert await recommended(store, repo, address) == keys


async def test_a_host_with_another_name_is_asked_without_a_token(world, store, gitlab):
    other = world.repository("other")

    found = await recommended(store, other, f"{gitlab.url}/acme/tools/app.git")

    assert found == {"forge": "gitlab", "forge_url": gitlab.url, "repo": "acme/tools/app"}
    assert {login for _, _, login in gitlab.asked} == {None}


async def test_naming_the_kind_takes_the_rest_from_the_remote(world, repo, store):
    async def edited(**fields):
        project = await registry.edit_project(store, "app", ProjectFields(**fields))
        return project.forge, project.forge_url, project.repo

    with pytest.raises(InvalidInput, match="Give --forge-url"):
        await edited(forge="gitea")
    repo.git("remote", "set-url", "origin", "https://gitlab.example.com/a/b/c.git")
    repo.git("remote", "add", "mirror", "git@github.com:acme/app.git")
    await edited(repo="b/c")
    warning = await registry.forge_warning(store, registry.get_project(store, "app"))
    assert warning.fix == "Run `foundry registry edit app --forge gitlab`."

    assert await edited(forge=" GitLab") == ("gitlab", "https://gitlab.example.com", "a/b/c")
    assert await edited(remote="mirror") == ("github", None, "acme/app")
    said = {"forge": "forgejo", "forge_url": "Git.example.com/api/v1/"}
    assert await edited(**said) == ("gitea", "https://git.example.com", "acme/app")
    assert await edited(forge="") == (None, None, "acme/app")
    for wrong in (
        {"forge_url": "https://me:hunter2@example.com"},
        {"forge_token_env": "ghp_hunter2"},
    ):
        with pytest.raises(InvalidInput, match=next(iter(wrong))) as caught:
            await edited(**wrong)
        assert "hunter2" not in str(caught.value)


async def test_gh_is_told_of_an_enterprise_host(world, store, github):
    github.issue("A title", "")
    for entry in ({"repo": "github.example.com/acme/app"}, on("github", "github.example.com")):
        world.register("app", **{"repo": "acme/app"} | entry)
        forge = forge_for(store.registry.read().get("app"))
        for ask in (forge.login, lambda forge=forge: forge.issue(1)):
            await ask()
            assert github["host"] == "github.example.com"


async def test_a_named_token_reaches_the_forge_and_nothing_else(
    world, repo, store, gitlab, finish, monkeypatch
):
    async def doctor_says():
        return [it.detail for it in await examine(store) if it.subject == "app GitLab"]

    seen = world.root / "seen"
    repo.publish(gates_file(GATE | {"command": f"env >> {seen}"}))
    repo.hook("pre-commit", f"env >> {seen}")
    world.agent(f"env >> {seen}; echo done > new.txt")
    world.register("app", forge_token_env="WORK", landing="pr", setup_command=f"env >> {seen}")
    assert await doctor_says() == ["it needs a token to open pull requests, and WORK is not set"]
    monkeypatch.setenv("WORK", GITLAB_TOKEN)
    assert await doctor_says() == ["WORK has owner access to acme/tools/app"]
    number = gitlab.site.issue("Add a file", f"Someone pasted {GITLAB_TOKEN} here.")

    item = await finish(await submit_task(store, NewTask("app", "", issue=number)))

    assert (item.state, item.outcome.pull_request.number) == (State.RUNNING, 1)
    assert seen.read_text().count("\nPATH=") >= 4
    for file in [seen, *world.home.root.rglob("*")]:
        assert not file.is_file() or GITLAB_TOKEN.encode() not in file.read_bytes(), file
