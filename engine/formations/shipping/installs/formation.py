"""What a project's install settings come to, and running that."""

import shlex
import sys
from dataclasses import replace
from functools import partial
from types import NoneType
from typing import Annotated, Literal

from engine.change.payloads import ProjectChangesPushed
from engine.change.workspace import Workspace, install_folder
from engine.change.worktree.setup import set_up
from engine.core import Mutator, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.shipping.releases.payloads import RELEASE, ReleasePipelineCompleted
from engine.gateways.gates import bounded_view
from engine.gateways.processes import Finished
from engine.work.lifecycle import will_settle
from stores.disk.files import last_text
from stores.errors import FoundryError
from stores.events import Payload
from stores.record import Omitted
from stores.settings.registry import Install, Project, SkillCommand
from stores.text import keep_end
from stores.work.items import State

_Trigger = ProjectChangesPushed | ReleasePipelineCompleted
_TAIL = 2000


class LocalInstallCompleted(Payload):
    EVENT = "local_install_completed"

    success: bool
    method: Literal["command", "brew"] | None = None
    details: str | None = None
    status: Literal["skipped"] | None = None
    reason: str | None = None
    dry_run: Annotated[bool, Omitted] = False

    @property
    def result(self) -> str:
        return self.status or ("installed" if self.success else "failed")

    @property
    def explanation(self) -> str:
        return self.reason or self.details or ""


class LocalSkillInstallCompleted(Payload):
    EVENT = "local_skill_install_completed"

    command: str
    success: bool
    stdout_tail: str
    stderr_tail: str


def install_script(install: Install) -> str:
    # `brew install` also upgrades, whereas `brew upgrade` refuses what is not yet installed.
    return install.command or shlex.join(["brew", "install", str(install.brew)])


def skipped(project: Project, platform: str, *, released: bool) -> LocalInstallCompleted | None:
    done = LocalInstallCompleted(success=True, status="skipped")
    if project.install is None:
        return done.but(reason="no install is configured")
    if project.install.brew and platform != "darwin":
        return done.but(method="brew", reason=f"install via brew not supported on {platform}")
    if project.install.brew and not released:
        return done.but(method="brew", reason="brew installs releases, and this is not one")
    return None


def skill_script(project: Project) -> str | None:
    if isinstance(project.installs_skill, SkillCommand):
        return project.installs_skill.command
    if not (project.installs_skill and project.install):
        return None
    program = project.install.brew.rpartition("/")[2] if project.install.brew else project.name
    return shlex.join([program, "init", "--global", "--force"])


class InstallLocally(Mutator[_Trigger]):
    name = "Install Locally"
    needs_item = True

    def accepts(self, payload: _Trigger) -> bool:
        if isinstance(payload, ProjectChangesPushed):
            return payload.workflow != RELEASE.workflow  # That waits for its tag and its pipeline.
        return payload.status == "success"

    async def run(self, payload: _Trigger, step: StepContext) -> Outcome:
        space, released = await Workspace.of(step), isinstance(payload, ReleasePipelineCompleted)
        project, commit = space.project, str(payload.commit)
        space = space.but(base=commit, worktree=install_folder(step.home, project))
        space = replace(space, as_the_owner=True).running_hooks()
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
        await set_up(space, space.project.setup_command)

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
