from stores.work import items
from stores.work.items import Section
from tests.foundry_tui.support_seat import seated


async def test_the_forge_is_set_and_a_review_is_asked_for_from_projects(store, gitlab):
    gitlab.site.push("topic", {"new.txt": ""})
    gitlab.site.propose("topic", "Add [b]a[/b] file")

    async with seated(store, size=(80, 24)) as seat:
        await seat.press("3", "f")
        await seat.sees("The forge of app", gitlab.url, "acme/tools/app")
        await seat.press("tab", "tab", "tab", "tab", *"bot", "tab", "left", "enter")
        await seat.is_told("Saved app.")
        await seat.press("r", "9", "enter")
        await seat.sees("has no pull request #9")
        await seat.press("backspace", "1", "enter")
        await seat.is_told("Queued “")

    [item] = await store.db.read(lambda tx: items.in_section(tx, Section.QUEUED))
    assert item.objective == "Review #1: Add [b]a[/b] file"
    saved = store.registry.read().get("app")
    assert (saved.watch_label, saved.review_pull_requests) == ("bot", True)


def test_a_repository_with_no_remote_is_registered_without_a_complaint(world):
    repo = world.project("app", origin=False)
    world.foundry("registry", "remove", "app")
    assert world.foundry("registry", "add", "--path", str(repo.path)).err == ""
