"""Epilogue Tracker, through a committed projection or its `et` command.

`et` finds its own credentials in the directory it is run from, so Foundry never reads them.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from engine.gateways.environment import child_environment
from engine.gateways.git import Repository
from engine.gateways.processes import Command, Processes, passing_processes
from engine.gateways.trackers.screenplay import Screenplay, parse_ref
from engine.gateways.trackers.tracker import Intent, TrackerError
from stores import limits
from stores.errors import SettingsError
from stores.files import last_text
from stores.initiative import DeriveSource, IntentState
from stores.settings.document import parse, parse_json, validate
from stores.text import one_line

PROJECTIONS = (
    ".et/projection.json",
    ".alloy/projections/et.json",
    ".alloy/projections/epilogue.json",
)
_TIMEOUT_SECONDS = 120


class Epilogue:
    def __init__(self, repository: Repository, source: DeriveSource) -> None:
        self._repository = repository
        self._source = source

    async def read(self) -> Intent:
        kind, id_ = parse_ref(self._source.ref, ("goal", "journey"))
        screenplay = await self._committed() or await self._live("journeys")
        return screenplay.intent(kind, id_)

    async def close(self, ref: str, processes: Processes) -> str:
        """A projection lags behind the tracker, so this asks the tracker itself."""
        kind, id_ = parse_ref(ref, ("goal", "interaction"))
        live = await self._live()
        entity = live.get(kind, id_)
        if entity.stands is IntentState.COMPLETED or (kind == "goal" and not live.is_ripe(id_)):
            return entity.state
        if entity.stands is IntentState.WITHDRAWN:
            raise TrackerError(f"{ref} is '{entity.state}' in the tracker, so cannot be closed.")
        # What is `deleting` becomes real by being removed a second time.
        await self._et(processes, ["remove" if entity.removes else "close", kind, id_])
        return "deleted" if entity.removes else "created"

    async def _committed(self) -> Screenplay | None:
        repository, branch = self._repository, self._source.branch
        commit = (branch and await repository.branch_tip(branch)) or await repository.resolve(
            "HEAD"
        )
        for path in PROJECTIONS:
            if commit and (content := await repository.file_at(commit, path)) is not None:
                return parse(Screenplay, content, f"{path}, as committed")
        return None

    async def _live(self, *besides: str) -> Screenplay:
        async with passing_processes() as processes:
            listed = {
                kinds: await self._et(processes, ["list", kinds, "--all"])
                for kinds in ("goals", "interactions", *besides)
            }
        return validate(Screenplay, listed, "what `et list` printed")

    async def _et(self, processes: Processes, args: Sequence[str]) -> object:
        environment, asked = child_environment(), f"et {' '.join(args)}"
        program = shutil.which("et", path=environment["PATH"])
        if program is None:
            raise TrackerError(f"`{asked}` needs et, which is not installed, or not on PATH.")
        command = Command(
            argv=[program, *args, "--json"],
            cwd=self._repository.checkout,
            env=environment,
            timeout=_TIMEOUT_SECONDS,
        )
        finished = await processes.run("-".join(["et", *args[:2]]), command)
        answer = None
        with suppress(SettingsError):
            answer = parse_json(limits.read(finished.stdout, limits.DOCUMENT), asked)
        report = answer if isinstance(answer, dict) else {}
        if not finished.ok or answer is None or report.get("success") is False:
            said = report.get("error") or last_text(finished.stderr, 2000).strip()
            why = one_line(str(said or "it printed no JSON"), 300)
            raise TrackerError(f"`{asked}` {finished.how_it_ended}: {why}")
        return report.get("data", answer)
