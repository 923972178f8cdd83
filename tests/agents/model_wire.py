"""A reply as the Anthropic Messages API and the OpenAI Responses API would send it."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from stores.record import Json
from tests.agents.model_script import Text, ToolCall


@dataclass(frozen=True)
class Usage:
    """Tokens billed for one reply. The three input counts do not overlap."""

    fresh: int = 100
    cached: int = 1000
    cache_write: int = 50
    output: int = 20


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def anthropic_message(reply: Text | ToolCall, model: str, usage: Usage) -> Json:
    block: Json
    if isinstance(reply, Text):
        block = {"type": "text", "text": reply.text}
    else:
        block = {
            "type": "tool_use",
            "id": _new_id("toolu"),
            "name": reply.name,
            "input": reply.arguments,
        }
    return {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block],
        "stop_reason": "end_turn" if isinstance(reply, Text) else "tool_use",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.fresh,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    }


def anthropic_events(message: Json) -> Iterator[Json]:
    (block,) = message["content"]
    if block["type"] == "text":
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    opening_usage = {**message["usage"], "output_tokens": 1}
    opening: Json = {**message, "content": [], "stop_reason": None, "usage": opening_usage}
    yield {"type": "message_start", "message": opening}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _openai_item(reply: Text | ToolCall) -> Json:
    if isinstance(reply, Text):
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        return {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
    call = {"call_id": _new_id("call"), "name": reply.name}
    if isinstance(reply.arguments, str):
        return {"type": "custom_tool_call", **call, "input": reply.arguments}
    return {"type": "function_call", **call, "arguments": json.dumps(reply.arguments)}


def openai_events(reply: Text | ToolCall, usage: Usage) -> Iterator[Json]:
    response_id, item = _new_id("resp"), _openai_item(reply)
    input_tokens = usage.fresh + usage.cached + usage.cache_write
    totals = {
        "input_tokens": input_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached,
            "cache_write_tokens": usage.cache_write,
        },
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input_tokens + usage.output,
    }
    yield {"type": "response.created", "response": {"id": response_id}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": response_id, "usage": totals}}
