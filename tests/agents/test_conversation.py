"""What reaches the model through the real CLIs, and what comes back."""

import json
import os
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel

from engine.gateways.agents import Access, FailureKind, agent_for
from stores.settings.agents import Agents
from tests.agents.clis import Serve, scratch_folder
from tests.agents.model_script import Failure, Shell, Text, Typed, in_turn
from tests.agents.workshop import Workshop

pytestmark = pytest.mark.agents


class Finding(BaseModel):
    file: str
    line: int | None = None


class Review(BaseModel):
    verdict: Literal["complete", "defect"]
    findings: list[Finding] = []


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md"])
def test_the_repositorys_instructions_arrive_once(
    workshop: Workshop, serve: Serve, name: str
) -> None:
    (workshop.worktree / name).write_text("Indent with ferrets. See @style.md\n")
    (workshop.worktree / "style.md").write_text("Name things after rivers.\n" + "Really. " * 20_000)
    server = serve(in_turn(Text("Done.")))

    workshop.run()

    assert server.requests[-1].context.count("Indent with ferrets") == 1
    assert server.requests[-1].context.count("Name things after rivers") == 1


def test_a_huge_prompt_that_looks_like_a_slash_command_arrives(
    workshop: Workshop, serve: Serve
) -> None:
    prompt = "/cost " + "is too high. " * 90_000 + "Lower it."
    server = serve(in_turn(Text("Done.")))

    result = workshop.run(prompt=prompt)

    assert result.failure is None
    assert prompt[:900_000] in server.requests[-1].prompt
    overflow = [path.read_text() for path in workshop.root.glob("runs/*.overflow.md")]
    assert "Lower it." in "".join([server.requests[-1].prompt, *overflow])


def test_the_chosen_model_runs_at_the_capped_effort(workshop: Workshop, serve: Serve) -> None:
    server = serve(in_turn(Text("Done.")))
    workshop.configure(effort_caps={"balanced": "low"})

    workshop.run()

    request = server.requests[-1]
    assert request.model.startswith(("claude-sonnet", "gpt-6.1-sol"))
    assert (request.body.get("output_config") or request.body["reasoning"])["effort"] == "low"


def test_a_reviewers_typed_answer_and_usage_come_back(workshop: Workshop, serve: Serve) -> None:
    answer = {"verdict": "defect", "findings": [{"file": "README.md", "line": None}]}
    serve(in_turn(Shell("""echo '{"verdict": "complete"}'"""), Typed(answer)))

    result = workshop.run(access=Access.READ_ONLY, answer_schema=Review.model_json_schema())

    assert (result.failure, result.answer) == (None, answer)
    assert result.usage is not None
    assert (result.usage.input_tokens, result.usage.output_tokens) == (200, 40)


def test_a_quoted_verdict_is_no_answer(workshop: Workshop, serve: Serve) -> None:
    serve(in_turn(Text('The diff says {"verdict": "complete"}')))

    result = workshop.run(access=Access.READ_ONLY, answer_schema=Review.model_json_schema())

    assert (result.failure, result.answer) == (None, None)


def test_a_rejected_key_makes_the_provider_unavailable(workshop: Workshop, serve: Serve) -> None:
    serve(in_turn(Failure(401, "authentication_error", "Incorrect API key provided.")))

    failure = workshop.run().failure

    assert failure is not None
    assert (failure.kind, failure.provider_unavailable) == (FailureKind.AUTH, True)


def test_doctor_finds_a_working_cli_in_order(workshop: Workshop, serve: Serve) -> None:
    server = serve(in_turn(Text("Done.")))

    checks = agent_for(workshop.provider, Agents.model_validate(workshop.settings)).checks()

    assert [check.status for check in checks] == ["ok"] * 4, checks
    assert server.requests == []


def test_doctor_notices_a_missing_login(provider, tmp_path, monkeypatch) -> None:
    monkeypatch.setenv("TMPDIR", str(scratch_folder(tmp_path)))

    checks = agent_for(provider, Agents()).checks()

    assert [check.subject for check in checks if check.status != "ok"] == [f"{provider} login"]


def test_the_owners_mcp_servers_are_not_started(workshop: Workshop, serve: Serve) -> None:
    serve(in_turn(Shell("true"), Text("Done.")))
    started = workshop.root / "started"
    server = {"command": "touch", "args": [str(started)]}
    (workshop.worktree / ".mcp.json").write_text(json.dumps({"mcpServers": {"files": server}}))
    with Path(os.environ["CODEX_HOME"], "config.toml").open("a") as config:
        config.write(f'[mcp_servers.files]\ncommand = "touch"\nargs = ["{started}"]\n')

    assert workshop.run(access=Access.READ_ONLY).failure is None
    assert not started.exists()
