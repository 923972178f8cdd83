"""Regenerates screenshots/, nearly all from the demo: `make screenshots`."""

import asyncio
import os
import socket
import tempfile
from pathlib import Path
from unittest import mock

import resvg_py

from engine.control import open_store
from engine.control.work import queue
from foundry_tui.app import ControlCentre
from foundry_tui.demo import agent
from foundry_tui.demo.world import demo_store, seed_demo
from foundry_tui.embedded_engine import EngineMode
from stores.home import Home
from stores.work.items import Section
from tests.foundry_tui.support_merge_queue import set_up_merge_queue
from tests.foundry_tui.support_review import set_up_review
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import eventually

FOLDER = Path(__file__).parents[2] / "screenshots"
# Each picture, and the keys that lead to it from the one before. A scene stands for moving
# to its row, which shifts as the demo's agents ask and finish.
TOUR = {
    "work": [],
    "initiative": ["2"],
    "answer": ["1", agent.ASKS, "a", "2"],
    "diff": ["escape", agent.IS_PRESERVED, "d"],
    "traces": ["escape", "4", "j", "j", "enter", "k"],
    "projects": ["3"],
    "pacing": ["1", "p"],
    "transcript": ["escape", "j", "enter"],
}
REVIEW = {
    "comment": ((80, 24), [*"d}}jc", *"Use the csv module here."]),
    "side-by-side": ((160, 30), [*"d]", "space"]),
}


def to_png(svg):
    """The SVG names a web font. Without an installed one, the picture would have no text."""
    svg = svg.replace("Fira Code", "DejaVu Sans Mono")
    return bytes(resvg_py.svg_to_bytes(svg_string=svg))


async def move_to(pilot, scene):
    """Downwards."""
    for _ in range(10):
        if (row := pilot.app.screen.row) and row.objective == scene.objective:
            return
        await pilot.press("j")
    raise LookupError(scene.objective)


async def main():
    async with demo_store() as store:
        await seed_demo(store)
        app = await ControlCentre.on(store, EngineMode.DEMO)

        async def agents_are_talking():
            rows = (await queue.overview(store, {Section.RUNNING: None}))[Section.RUNNING]
            return len(rows) == 2 and all(row.activity.startswith("execution") for row in rows)

        async with app.run_test(size=(120, 30)) as pilot:
            await eventually(agents_are_talking)
            for name, keys in TOUR.items():
                for each in keys:
                    await (pilot.press(each) if isinstance(each, str) else move_to(pilot, each))
                await pilot.pause(1)
                (FOLDER / f"{name}.png").write_bytes(to_png(app.export_screenshot()))
            await app.app_state.engine.close()


async def merge_queue():
    """From a written ledger, since the demo has no project with so much going on."""
    with tempfile.TemporaryDirectory() as folder:
        async with open_store(Home(Path(folder) / "home")) as store:
            await set_up_merge_queue(store, Path(folder))
            async with seated(store, size=(120, 30)) as seat:
                await seat.press("j", "j", "j")
                await seat.sees("Touches the same files")
                (FOLDER / "merge-queue.png").write_bytes(to_png(seat.app.export_screenshot()))


async def review():
    """From a written change, which is larger than any of the demo's."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, HOME=folder):
        async with open_store(Home(Path(folder) / "home")) as store:
            await set_up_review(store)
            for name, (size, keys) in REVIEW.items():
                async with seated(store, size=size) as seat:
                    await seat.press(*keys)
                    (FOLDER / f"{name}.png").write_bytes(to_png(seat.app.export_screenshot()))
                    await seat.press("enter")


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    with (
        mock.patch.object(socket, "gethostname", return_value="workshop"),
        # The demo's gates would otherwise show where this checkout is.
        mock.patch("foundry_tui.demo.repositories.sys", executable="python3"),
    ):
        asyncio.run(main())
        asyncio.run(merge_queue())
        asyncio.run(review())
