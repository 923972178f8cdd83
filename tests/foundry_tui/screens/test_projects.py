"""The Projects screen, and beginning with an empty home."""

from foundry_tui.embedded_engine import EngineMode
from tests.foundry_tui.support_seat import seated
from tests.support.iteration import script_iteration
from tests.support.waiting import eventually


async def test_an_empty_home_offers_to_scan_a_folder(store, world):
    for name in ("one", "two"):
        world.repository(f"code/{name}", origin=False)
    async with seated(store) as seat:
        await seat.sees("Scan a folder for repositories")
        await seat.press("S")
        await seat.paste(str(world.scripts))
        await seat.press("enter")
        await seat.sees("There is no Git repository in")
        await seat.press("ctrl+u")
        await seat.paste(str(world.root / "code"))
        await seat.press("enter")
        await seat.sees("Added 2 projects", "Nothing is pushed.")
    assert [project.name for project in store.registry.read().projects] == ["one", "two"]


async def test_adding_editing_skipping_and_removing(store, world):
    repo = world.repository("tool")

    def project():
        return store.registry.read().find("tool")

    async with seated(store) as seat:
        await seat.press("3", "A")
        await seat.paste(str(repo.path))
        await seat.press("enter")
        await seat.sees("Raise max_running to 3?")
        await seat.press("n")
        await seat.sees("--offline starts none", "tool is not ready")
        await seat.press("escape", "e", "tab", *"gone", "enter")
        await seat.sees("✗")
        assert project().branch == "main"
        await seat.press(
            "ctrl+u", *"main", "tab", "tab", "right", "tab", "y", "tab", *"make", "enter"
        )
        await seat.is_told("Saved tool")
        assert (project().landing, project().actions.push) == ("ask", True)
        assert (project().setup_command, project().timeout_secs) == ("make", None)
        await seat.press("e", "up", "y", "enter")
        await eventually(lambda: project().actions.maintain)
        assert (project().actions.iterate, project().actions.push) == (False, True)
        await eventually(lambda: "Edit tool" not in "".join(seat.lines()))
        await seat.press("s", *"On ice", "enter")
        assert project().skip == "On ice"
        await seat.press("s")
        await eventually(lambda: project().skip is None)
        await seat.press("x", "y")
        await eventually(lambda: project() is None)


async def test_the_add_form_completes_a_path_and_sets_the_project_up(store, world, monkeypatch):
    monkeypatch.setenv("FOUNDRY_AGENT_PROVIDER", "scripted")
    repo, trial = world.repository("tool", gates=(), origin=False), world.barrier()
    gate = {"name": "[b]test", "command": trial.outside_a_sandbox, "required": True}
    world.agent(gates={"gates": [gate]})
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("A")
        await seat.paste(str(world.root / "to"))
        await seat.press("tab", "enter")
        await seat.sees("Raise max_running to 3?")
        await seat.press("enter")
        await seat.sees("set to 2", "Trying gates in a fresh worktree: gates 1/1")
        await seat.press("escape", "3")  # The screen answers while a gate runs.
        await seat.is_told("The setup is unfinished")
        trial.open()
        await eventually(lambda: world.events("gate_proposal_completed"))
        await seat.press("u", "y")
        await seat.sees("✓ [b]test", "Commit .hone-gates.json to main?")
        assert ".hone-gates.json" not in repo.files()
        await seat.press("y")
        await seat.sees("tool is ready", "Nothing is pushed.")
        await seat.press("enter")
        await seat.sees("✓ Ready")
    assert ".hone-gates.json" in repo.files()
    assert world.calls() == ["gates"]


async def test_adding_a_project_again_keeps_what_its_owner_chose(store, world):
    repo = world.project("app", landing="ask", push=True, repairs=0)
    async with seated(store) as seat:
        await seat.press("3", "A")
        await seat.paste(str(repo.path))
        await seat.press("enter")
        await seat.sees("already registered as app")
    project = store.registry.read().get("app")
    assert (project.landing, project.actions.push, project.repairs) == ("ask", True, 0)


async def test_editing_repairs_parallel_and_warm(store, repo):
    async with seated(store) as seat:
        await seat.press("3", "e", *["tab"] * 7, *"two", "enter")
        await seat.sees("Repairs is a whole number")
        await seat.press("ctrl+u", "2", "tab", "4", "tab", *"a, b", "enter")
        await seat.sees("up to 2 times")
    project = store.registry.read().get("app")
    assert (project.repairs, project.parallel, project.warm) == (2, 4, ("a", "b"))


async def test_editing_the_sandbox(store, repo):
    async with seated(store) as seat:
        await seat.press("3", "e", *["tab"] * 10, "y", "tab", "~", "enter")
        await seat.sees("gate_read[0]", "whole")  # Where it wraps depends on the path.
        await seat.press(*"/data", "tab", "tab", *"A, B", "enter")
        await seat.is_told("Saved app")
    project = store.registry.read().get("app")
    assert (project.gate_sandbox, project.gate_env) == (True, ("A", "B"))
    assert [path.name for path in project.gate_read] == ["data"]


async def test_health_and_validation(store, world, repo):
    repo.commit({"local.txt": "Not pushed"})
    world.register("lost", path=str(world.root / "nowhere"), branch="main")
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("3")
        await seat.sees("✓ Ready", "1 unpushed commit", "test ! -e broken", "✗ lost")
        await seat.press("v")
        await seat.sees("✓ Validate the gates")
        await seat.press("1", "enter", "tab", "tab", "tab")
        await seat.sees("✓ check", "$ test ! -e broken")
    [done] = world.events("validation_completed")
    assert done["payload"]["success"]


async def test_iterating_and_scouting(store, world, repo):
    script_iteration(world, scout={"candidates": [{"summary": "Retries [b]never[/b] stop"}]})
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("3", "i", "enter")
        await seat.sees("✓ Improve the project")
        await seat.press("o", "enter")
        await seat.sees("✓ Scout for drift")
        await seat.press("1", "g")
        await seat.sees("1. Retries [b]never[/b] stop")
    assert repo.show("notes.txt") == "better"
