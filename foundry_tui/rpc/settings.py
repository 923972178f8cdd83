"""The registry and the sentinels."""

from engine.control.projects import registry
from engine.control.projects.registry import ProjectFields
from engine.control.upkeep import schedule, sentinels
from engine.control.upkeep.schedule import Scheduled
from foundry_tui.rpc.calls import Call, Methods, Request, absolute_path, as_text
from stores.events import Throttle
from stores.record import Json
from stores.settings.registry import Actions, Project, SkillCommand

METHODS = Methods()

_CLEARED: dict[str, Json] = {
    **{f"clear_{action}": {action: False} for action in Actions.model_fields},
    "clear_skip": {"skip": ""},
    "clear_notes": {"notes": ""},
    "clear_timeout": {"timeout_secs": None, "clear_timeout": True},
    "clear_install": {"install_command": None, "install_brew": None, "clear_install": True},
}


@METHODS.read("RegistryList")
async def list_projects(call: Call, asked: Request) -> Json:
    return {"projects": [*map(_project, registry.list_projects(call.store))]}


@METHODS.read("RegistryShow")
async def show_project(call: Call, asked: Request) -> Json:
    return {"project": _project(registry.get_project(call.store, asked.name))}


@METHODS.control("RegistryAdd")
async def add_project(call: Call, asked: Request) -> Json:
    return {"project": _project(await registry.add_project(call.store, _fields(asked)))}


@METHODS.control("RegistryEdit")
async def edit_project(call: Call, asked: Request) -> Json:
    fields = _fields(asked).but(name=None)
    return {"project": _project(await registry.edit_project(call.store, asked.name, fields))}


@METHODS.control("RegistryRemove")
async def remove_project(call: Call, asked: Request) -> Json:
    await registry.remove_project(call.store, asked.name)
    return {}


@METHODS.read("SentinelList")
async def list_sentinels(call: Call, asked: Request) -> Json:
    return {"sentinels": [*map(_sentinel, await schedule.list_sentinels(call.store))]}


@METHODS.read("SentinelShow")
async def show_sentinel(call: Call, asked: Request) -> Json:
    return {"sentinel": _sentinel(await schedule.get_sentinel(call.store, asked.name))}


@METHODS.control("SentinelEnable")
async def enable_sentinel(call: Call, asked: Request) -> Json:
    return {"sentinel": _sentinel(await sentinels.set_enabled(call.store, asked.name, True))}


@METHODS.control("SentinelDisable")
async def disable_sentinel(call: Call, asked: Request) -> Json:
    return {"sentinel": _sentinel(await sentinels.set_enabled(call.store, asked.name, False))}


def _fields(asked: Request) -> ProjectFields:
    said = {field.name: value for field, value in asked.ListFields()}
    for flag in said.keys() & _CLEARED.keys():
        del said[flag]
        said |= _CLEARED[flag]
    if asked.path:
        said["path"] = absolute_path(asked.path, "path")
    return ProjectFields(**said)


def _project(project: Project) -> Json:
    install, skill = project.install, project.installs_skill
    return (
        project.to_output()
        | {action: getattr(project.actions, action) for action in Actions.model_fields}
        | {
            "install_command": install and install.command,
            "install_brew": install and install.brew,
            "installs_skill_default": skill is True,
            "installs_skill_explicitly_disabled": skill is False,
            "installs_skill_command": skill.command if isinstance(skill, SkillCommand) else None,
        }
    )


def _sentinel(scheduled: Scheduled) -> Json:
    sentinel, emit = scheduled.sentinel, scheduled.sentinel.emit
    return {
        "name": sentinel.name,
        "cron": sentinel.schedule.cron,
        "emit_event_type": emit.event_type,
        "emit_project": emit.project,
        "emit_throttle": int(emit.throttle is Throttle.DRY_RUN),
        "emit_payload_json": as_text(emit.payload),
        "enabled": sentinel.enabled,
    }
