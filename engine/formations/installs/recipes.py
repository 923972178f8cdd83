"""What a project's install settings come to. Pure."""

import shlex

from engine.formations.installs.payloads import LocalInstallCompleted
from stores.settings.registry import Install, Project, SkillCommand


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
