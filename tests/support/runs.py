"""Runs of the Agents SDK's own Runner, with a scripted model."""

import asyncio
import json

from agents import Agent, OpenAIResponsesCompactionSession, RunConfig, Runner, SQLiteSession
from agents.testing import ScriptedModel, assistant_message
from openai import AsyncOpenAI

from sessionmem import Archive
from sessionmem.integrations.agents import MemorySession, recall_filter

run = asyncio.run

COMPACTED = {
    "id": "r2",
    "object": "response.compaction",
    "created_at": 1,
    "output": [{"type": "compaction", "id": "cmp1", "encrypted_content": "opaque"}],
    "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
}


def session_of(memory, wrapped=False, user_id="u1", session_id="t1", **options):
    wraps = SQLiteSession(session_id) if wrapped else None
    return MemorySession(memory, user_id=user_id, session_id=session_id, wraps=wraps, **options)


def compacting(inner, url="http://127.0.0.1:9", always=False):
    """Unless `always`, it never asks the server."""
    client = AsyncOpenAI(base_url=url, api_key="none")
    return OpenAIResponsesCompactionSession(
        "t1", inner, client=client, compaction_mode="input", should_trigger_compaction=lambda _: always
    )


def agent(*steps, name="Support", **options):
    script = [[assistant_message(step) if isinstance(step, str) else step] for step in steps]
    return Agent(name=name, model=ScriptedModel(script), **options)


def talk(session, text, *steps, streamed=False, config=None, **options):
    """One run with recall. Gives what the model was shown at its last call, as JSON."""
    speaker = agent(*steps or ["Noted."], **options)
    recall = recall_filter(getattr(session, "underlying_session", session))
    arguments = {"session": session, "run_config": RunConfig(call_model_input_filter=recall, **config or {})}

    async def stream():
        async for _ in Runner.run_streamed(speaker, text, **arguments).stream_events():
            pass

    run(stream() if streamed else Runner.run(speaker, text, **arguments))
    return shown(speaker)


def shown(speaker):
    return json.dumps(speaker.model.calls[-1].input)


def history(session):
    """The texts of its messages."""
    contents = [item["content"] for item in run(session.get_items()) if "role" in item]
    return [content if isinstance(content, str) else content[0]["text"] for content in contents]


def events(memory, user="u1"):
    with Archive(memory.path, tenant="acme", user=user) as archive:
        return archive.show("t1").events
