"""A project that can be released, and an agent that prepares its releases."""

INSTRUCTIONS = {"AGENTS.md": "To release: write the version to VERSION, tag it and push the tag.\n"}
# It writes the version that its prompt asks for.
BUMPS = """
prompt="$scripts/$FOUNDRY_WORK_ITEM.execution.prompt"
tag=$(sed -n 's/.*its tag will be \\(.*\\)\\.$/\\1/p' "$prompt")
echo "${tag#v}" > VERSION; echo "Done."; echo "$tag"
"""


def make_releasable(world, repo, files=None):
    """At v1.2.3 and one commit more. Its install notes the version that it finds."""
    repo.publish(INSTRUCTIONS | {"VERSION": "1.2.3\n"} | (files or {}))
    repo.git("tag", "v1.2.3")
    repo.git("push", "origin", "v1.2.3")
    repo.publish({"fix": ""})
    install = {"command": f"cat VERSION >> {world.root / 'installed'}"}
    world.register("app", actions={"push": True, "release": True}, install=install)
    world.agent(BUMPS)


def installed(world):
    path = world.root / "installed"
    return path.read_text().split() if path.exists() else []


def tags(repo):
    return repo.git("tag", "--list").split()
