from engine.control.work.tasks import NewTask, submit_task
from engine.gateways.forges import forge_for, marker_in
from stores.work import items
from stores.work.items import Section
from tests.foundry_tui.support_seat import seated
from tests.support.engine import fresh, run_until_idle


async def test_the_forge_is_set_and_a_review_is_asked_for_from_projects(store, gitlab):
    gitlab.site.push("topic", {"new.txt": ""})
    gitlab.site.propose("topic", "Add [b]a[/b] file")

    async with seated(store, size=(80, 24)) as seat:
        await seat.press("3", "f")
        await seat.sees("The forge of app", gitlab.url, "acme/tools/app")
        await seat.press("tab", "tab", "tab", "tab", *"bot", "tab", "left")
        await seat.press("tab", "right", "enter")
        await seat.is_told("Saved app.")
        await seat.press("r", "9", "enter")
        await seat.sees("has no pull request #9")
        await seat.press("backspace", "1", "enter")
        await seat.is_told("Queued “")

    [item] = await store.db.read(lambda tx: items.in_section(tx, Section.QUEUED))
    assert item.objective == "Review #1: Add [b]a[/b] file"
    saved = store.registry.read().get("app")
    assert (saved.watch_label, saved.review_pull_requests, saved.auto_merge) == (
        "bot",
        True,
        "merge",
    )


async def test_a_stuck_merge_request_is_resumed_from_needs_you(store, world, repo, gitlab):
    world.register("app", landing="pr")
    world.agent('echo "$FOUNDRY_ATTEMPT" > a.txt; echo "Reply 2: Counted on."')
    item = await submit_task(store, NewTask("app", "Add a"))
    await run_until_idle(store)
    gitlab.site.request_changes(1, [("a.txt", 1, "Count on")], "writer")
    await run_until_idle(store)

    async with seated(store) as seat:
        await seat.sees("pull request stuck", "writer asked for changes")
        await seat.press("r", "enter")
        await seat.sees("to be revised")
    await run_until_idle(store)

    item = await fresh(store, item)
    assert item.attention is None
    assert repo.origin.show("a.txt", item.outcome.pull_request.branch) == "2"
    forge = forge_for(store.registry.read().get("app"))
    [reply] = [it for it in await forge.line_comments(1) if marker_in(it.body)]
    assert reply.body.startswith("Counted on.")


def test_a_repository_with_no_remote_is_registered_without_a_complaint(world):
    repo = world.project("app", origin=False)
    world.foundry("registry", "remove", "app")
    assert world.foundry("registry", "add", "--path", str(repo.path)).err == ""
