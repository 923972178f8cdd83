from engine.control import Store
from engine.control.host.engines import is_stalled, problems
from foundry_tui.cli.output import warn


async def warn_if_held_up(store: Store) -> None:
    """Commands that only read start no engine, so they say when one is wanted."""
    for problem in problems(store):
        warn(problem)
    if await is_stalled(store):
        warn("no engine is running. Start one with `foundry` or `foundry headless --until-idle`.")
