from engine.gateways.ecosystems.discovery import inventory_at
from engine.gateways.git import Repository
from tests.support.manifests import npm_project


async def test_scopes_come_from_the_commit_and_not_the_working_files(world, home):
    folders = ["", "apps/my café/", "libs/forked/", "third_party/x/", "libs/ours/"]
    folders += ["node_modules/a/", "tests/fixtures/old/", "dist/", ".cache/"]
    files = {k: v for each in folders for k, v in npm_project(each, a=("^1", "1.0.0")).items()}
    attributes = "libs/** linguist-vendored\nlibs/ours/** -linguist-vendored\n"
    repo = world.repository("app", files | {".gitattributes": attributes})
    repo.write(npm_project(a=("^2", "2.0.0")) | {".gitattributes": "* linguist-vendored"})
    status = repo.status()

    found = await inventory_at(await Repository.open(home, repo.path), repo.tip())

    assert {each.manifest: each.locked for each in found.dependencies} == {
        "package.json": "1.0.0",
        "apps/my café/package.json": "1.0.0",
        "libs/ours/package.json": "1.0.0",
    }
    assert found.vendored == ("libs/forked/package.json", "third_party/x/package.json")
    assert (found.unclassified, repo.status()) == ((), status)
