"""Finding a provider by name: a CLI that is built in, an ACP agent, or any program."""

from engine.gateways.agents import schemas
from engine.gateways.agents.acp.provider import AcpAgent
from engine.gateways.agents.agent import Agent, Invocation, Job
from engine.gateways.agents.claude import Claude
from engine.gateways.agents.codex import Codex
from engine.gateways.agents.doctor import ProviderCheck
from engine.gateways.agents.instructions import repository_instructions
from engine.gateways.agents.opencode import Opencode
from engine.gateways.checks import Check
from engine.gateways.environment import is_api_key
from stores.errors import NotFound
from stores.settings.agents import Agents


class CommandAgent(Agent):
    stream = "command"
    how_to_install = "Install it and make it executable, or correct its 'command' in agents.json."
    usual_idle_timeout = 3600  # It may well say nothing until it has finished.

    @property
    def program_name(self) -> str:
        return self.settings.argv[0]

    def _invocation(self, job: Job) -> Invocation:
        return Invocation(
            arguments=self.settings.argv[1:],
            before_prompt=repository_instructions(job.request.directory),
            after_prompt=schemas.in_words(job.request.answer_schema),
        )

    def _examine(self, program: str) -> list[Check]:
        check = ProviderCheck(self.name, self.settings)
        keys = filter(is_api_key, self.settings.pass_env)
        return [check.found("", program), *check.keys(keys), check.no_sandbox()]


_BUILT_IN: dict[str, type[Agent]] = {"claude": Claude, "codex": Codex, "opencode": Opencode}


def agent_for(name: str, settings: Agents) -> Agent:
    providers = settings.seeded().providers
    key = name.strip().lower()
    if key not in providers:
        raise NotFound.among("provider", name, providers, f"Use one of: {', '.join(providers)}.")
    own = providers[key]
    kind = AcpAgent if own.acp else CommandAgent if own.command else _BUILT_IN[key]
    return kind(key, own)
