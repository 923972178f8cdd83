import pytest

from engine.control.projects.detection import detect_warm
from engine.gateways.git import Repository


@pytest.mark.parametrize(
    ("manifests", "ignored", "untracked", "expected"),
    [
        (["package.json"], "node_modules/", {}, ("node_modules",)),
        (["package.json", "web/app/package.json"], "node_modules", {}, ("**/node_modules",)),
        (["package.json"], "", {}, ()),
        (["Cargo.toml", "crates/a/Cargo.toml"], "/target", {}, ("target",)),
        (["pyproject.toml"], ".venv\nvenv", {}, (".venv",)),
        (["requirements.txt"], "", {"venv/.gitignore": "*"}, ("venv",)),
        ([], "node_modules\ntarget", {}, ()),
    ],
)
async def test_a_warm_folder_has_a_manifest_beside_it_and_is_ignored(
    world, manifests, ignored, untracked, expected
):
    repo = world.repository("app", dict.fromkeys(manifests, "") | {".gitignore": ignored})
    repo.write(untracked)
    assert await detect_warm(await Repository.open(world.home, repo.path)) == expected
