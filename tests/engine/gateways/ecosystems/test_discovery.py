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
    assert {each.path: each.reason for each in found.skipped} == {
        ".cache/package.json": "in a hidden folder, and in no workspace",
        "dist/package.json": "in a folder for build output, and in no workspace",
        "node_modules/": "installed dependencies",
        "tests/fixtures/": "test data",
    }
    assert (found.unclassified, repo.status()) == ((), status)


async def test_a_folder_of_any_name_is_read_if_a_manifest_points_into_it(world, home):
    members = ["build", "dist", "deps", "target"]
    lock = [f'{{name = "{it}", version = "0.1.0"}}' for it in members]
    lock += [f'{{name = "{it}-lib", version = "1.0.0", source = "sparse+x"}}' for it in members]
    files = {
        "Cargo.toml": 'workspace.members = ["crates/*"]',
        "Cargo.lock": f"package = [{', '.join(lock)}]",
        **{
            f"crates/{it}/Cargo.toml": f'package.name = "{it}"\ndependencies.{it}-lib = "1"'
            for it in members
        },
        "go.work": "use ./build",
        "build/go.mod": "require example.com/a v1.0.0",
        "api/requirements.txt": "-r ../build/base.pip",
        "build/base.pip": "-c pins.cfg\nflask",
        "build/pins.cfg": "flask==3.0",
    }
    repo = world.repository("app", files, origin=False)
    repository = await Repository.open(home, repo.path)

    found = await inventory_at(repository, repo.tip())

    assert {each.package: each.manifest for each in found.dependencies} == {
        **{f"{it}-lib": "Cargo.toml" for it in members},
        "example.com/a": "build/go.mod",
        "flask": "build/pins.cfg",
    }
    assert (found.unclassified, found.skipped) == ((), ())
    assert (await inventory_at(repository, repo.tip(), everything=False)).dependencies == []
