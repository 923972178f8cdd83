"""Any program as an agent: the prompt on stdin, the answer on stdout."""

from engine.gateways.agents import schemas
from engine.gateways.agents.agent import Agent, Invocation, Job
from engine.gateways.agents.examination import Examination
from engine.gateways.agents.instructions import repository_instructions
from engine.gateways.checks import Check
from engine.gateways.environment import is_api_key


class Command(Agent):
    stream = "command"
    how_to_install = "Install it and make it executable, or correct its 'command' in agents.json."
    usual_idle_timeout = 3600  # It may well say nothing until it has finished.

    @property
    def _program_name(self) -> str:
        return self.settings.argv[0]

    def _invocation(self, job: Job) -> Invocation:
        return Invocation(
            arguments=self.settings.argv[1:],
            before_prompt=repository_instructions(job.request.directory),
            after_prompt=schemas.in_words(job.request.answer_schema),
        )

    def _examine(self, program: str) -> list[Check]:
        exam = Examination(self.name, self.settings)
        keys = filter(is_api_key, self.settings.pass_env)
        return [exam.found("", program), *exam.keys(keys), exam.no_sandbox()]
