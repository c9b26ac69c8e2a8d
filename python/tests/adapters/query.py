"""Runs two turns of the real agent against a scripted model, and prints the model's request for the second."""

import asyncio
import json
import socket
import tempfile
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from cairn_checkpoints.claude import CairnSessionStore
from support import listen, serve

USAGE = {"input_tokens": 1, "output_tokens": 1}
EVENTS = [
    {"type": "message_start", "message": {"id": "m", "role": "assistant", "model": "m", "content": [], "usage": USAGE}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Scripted answer"}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE},
    {"type": "message_stop"},
]
requests = []


def model(request):
    requests.append(request.body.decode())
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in EVENTS)
    return 200, {"content-type": "text/event-stream"}, stream.encode()


async def turn(prompt, store, model_url, resume=None):
    with tempfile.TemporaryDirectory(dir=Path.cwd(), ignore_cleanup_errors=True) as home:
        environment = {"HOME": home, "ANTHROPIC_BASE_URL": model_url, "ANTHROPIC_API_KEY": "dummy"}
        environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        environment["CLAUDE_CONFIG_DIR"] = f"{home}/.claude"
        options = ClaudeAgentOptions(session_store=store, resume=resume, cwd=home, env=environment)
        (result,) = [said async for said in query(prompt=prompt, options=options) if isinstance(said, ResultMessage)]
    assert not result.is_error, result
    return result.session_id


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "The agent must have no network but loopback"
    with serve(Path.cwd()) as server, listen(model) as url:
        options = {"url": server.url, "token": server.new_token()}
        id = asyncio.run(turn("First question", CairnSessionStore(**options), url))
        assert asyncio.run(turn("Second question", CairnSessionStore(**options), url, id)) == id
    print(*(request for request in requests if "Second question" in request))
