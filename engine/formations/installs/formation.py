import sys
from dataclasses import replace
from functools import partial
from types import NoneType

from engine.change.payloads import ProjectChangesPushed
from engine.core import Mutator, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.installs.payloads import LocalInstallCompleted, LocalSkillInstallCompleted
from engine.formations.installs.recipes import install_script, skill_script, skipped
from engine.formations.releases.payloads import RELEASE, ReleasePipelineCompleted
from engine.gateways.gates import bounded_view
from engine.gateways.processes import Finished
from engine.landing.provisions import provide
from engine.landing.workspace import Workspace, install_folder
from engine.work.settlement import will_settle
from stores.errors import FoundryError
from stores.files import last_text
from stores.settings.registry import Install
from stores.text import keep_end
from stores.work_item import State

_Trigger = ProjectChangesPushed | ReleasePipelineCompleted
_TAIL = 2000


class InstallLocally(Mutator[_Trigger]):
    name = "Install Locally"
    sinks_on = (ProjectChangesPushed, ReleasePipelineCompleted)
    needs_item = True

    def accepts(self, payload: _Trigger) -> bool:
        if isinstance(payload, ProjectChangesPushed):
            return payload.workflow != RELEASE.workflow  # That waits for its tag and its pipeline.
        return payload.status == "success"

    async def run(self, payload: _Trigger, step: StepContext) -> Outcome:
        space, released = await Workspace.of(step), isinstance(payload, ReleasePipelineCompleted)
        project, commit = space.project, str(payload.commit)
        space = space.but(base=commit, worktree=install_folder(step.home, project))
        done = skipped(project, sys.platform, released=released)
        try:
            if done is None and project.install:
                done = await _install(await _checked_out(space), project.install)
            elif project.install is None and skill_script(project):
                await _checked_out(space)
        except (FoundryError, OSError) as error:
            done = LocalInstallCompleted(success=False, details=str(error))
        assert done is not None, "it is skipped, or there is something to install"
        summary = f"{done.result}: {done.explanation}"
        if not done.success:
            # A change that landed stays landed, but installing is part of what a release is for.
            state = State.FAILED if released else State.LANDED
            return Outcome(summary, [done], False, [will_settle(step, state, f"install {summary}")])
        outcome, script = Outcome(summary, [done]), skill_script(project)
        if script is None or (done.status and project.install):
            return outcome
        skill = await _install_skill(space, script)
        warning = "" if skill.success else "; WARNING: the skill install failed"
        return replace(outcome, summary=summary + warning, emits=[done, skill])

    def simulate(self, payload: _Trigger, step: StepContext) -> Outcome:
        done = LocalInstallCompleted(success=True, status="skipped", reason="dry run", dry_run=True)
        return Outcome("would install it", [done])


async def _checked_out(space: Workspace) -> Workspace:
    """The folder stays afterwards: `npm install -g .` and `pip install -e .` only link to it."""
    create = partial(space.worktree.create, space.run.base, None)

    async def ready() -> None:
        await space.step.journal.once("worktree", NoneType, create)
        await provide(space, space.project.setup_command)

    await space.step.journal.once("ready", NoneType, ready)
    return space


async def _install(space: Workspace, install: Install) -> LocalInstallCompleted:
    finished = await _run(space, "install", script := install_script(install))
    details = f"`{script}` at {space.run.base[:12]}"
    if not finished.ok:
        details += f" {finished.how_it_ended}: {keep_end(bounded_view(finished), 400)}"
    method = "brew" if install.brew else "command"
    return LocalInstallCompleted(success=finished.ok, method=method, details=details)


async def _install_skill(space: Workspace, script: str) -> LocalSkillInstallCompleted:
    finished = await _run(space, "skill", script)
    return LocalSkillInstallCompleted(
        command=script,
        success=finished.ok,
        stdout_tail=last_text(finished.stdout, _TAIL),
        stderr_tail=last_text(finished.stderr, _TAIL),
    )


async def _run(space: Workspace, key: str, script: str) -> Finished:
    await space.step.say(key)
    return await space.shell.run(key, script, space.project.timeout)


INSTALLS = Formation([InstallLocally()])
