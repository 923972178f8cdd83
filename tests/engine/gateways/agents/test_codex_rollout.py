"""Reading what codex recorded of a thread."""

import json

import pytest

from engine.gateways.agents import SessionFiles, codex_rollout
from stores.errors import FoundryError

THREAD = "0199a213-81c0-7800-8aa1-bbab2a035a53"


def counted(at, total, last):
    usage = {"input_tokens": total, "cached_input_tokens": total // 2, "output_tokens": 7}
    info = {"total_token_usage": usage, "last_token_usage": {"input_tokens": last}}
    return {"timestamp": at, "type": "event_msg", "payload": {"type": "token_count", "info": info}}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    made = SessionFiles(tmp_path, "one")
    made.transcript.write_text(json.dumps({"type": "thread.started", "thread_id": THREAD}))
    return made


def record(files, *entries):
    path = files.folder / f"codex/sessions/2027/01/05/rollout-2027-01-05T09-00-00-{THREAD}.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries) + '{"cut sho')
    return path


def test_a_run_that_was_cut_short_shows_its_last_total_and_the_copy_outlives_the_thread(files):
    output = {"type": "function_call_output", "output": "é Warning: truncated output"}
    parts = {"type": "custom_tool_call_output", "output": [{"text": "ok"}]}
    limits_only = {"type": "token_count", "info": None}
    others = [{"payload": it} for it in (output, parts, limits_only)]
    rollout = record(files, counted("first", 100, 100), counted("last", 250, 150), *others)
    assert codex_rollout.observe(files).log_path == rollout
    codex_rollout.keep_copy(files)
    rollout.unlink()
    codex_rollout.keep_copy(files)  # As a replayed step would.

    assert codex_rollout.observe(files).to_json() == {
        "log_path": str(files.native),
        "observed_at": "last",
        "usage_observations": 2,
        "first_request_input_tokens": 100,
        "input_tokens_including_cache": 250,
        "cached_input_tokens": 125,
        "output_tokens": 7,
        "tool_output_text_bytes": 30,
        "tool_outputs_with_truncation_markers": 1,
    }


def test_what_is_not_known_is_an_error_and_not_zero(files):
    with pytest.raises(FoundryError, match="no record of the thread"):
        codex_rollout.observe(files)
    record(files, {"type": "session_meta"})
    with pytest.raises(FoundryError, match="no count of tokens"):
        codex_rollout.observe(files)
    files.transcript.unlink()
    with pytest.raises(FoundryError, match="names no thread"):
        codex_rollout.observe(files)
