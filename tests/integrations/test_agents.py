import asyncio
import json

import pytest
from agents import (
    Agent,
    OpenAIResponsesCompactionSession,
    RunConfig,
    Runner,
    Session,
    SessionSettings,
    SQLiteSession,
    UserError,
    function_tool,
    trace,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tracing import get_trace_provider, set_trace_provider
from agents.tracing.provider import DefaultTraceProvider
from openai import AsyncOpenAI

from sessionmem import Archive, Memory
from sessionmem.integrations.agents import MemorySession, ToolFailureProcessor, forget_user, memory_tools, recall_filter
from sessionmem.pipeline.runner import lock
from tests.support.applications import on_disk, openai_mock, recalled, say, stated

run = asyncio.run
both_ways = pytest.mark.parametrize("wrapped", [False, True], ids=["alone", "wrapping"])


def session_of(memory, wrapped=False, user_id="u1", **options):
    wraps = SQLiteSession("t1") if wrapped else None
    return MemorySession(memory, user_id=user_id, session_id="t1", wraps=wraps, **options)


def agent(*steps, **options):
    script = [[assistant_message(step) if isinstance(step, str) else step] for step in steps]
    return Agent(name="Support", model=ScriptedModel(script), **options)


def events(memory, user="u1"):
    with Archive(memory.path, tenant="acme", user=user) as archive:
        return archive.show("t1").events


@both_ways
def test_history_is_kept_and_a_popped_item_stays_in_the_archive(memory, wrapped):
    session = session_of(memory, wrapped)
    assert isinstance(session, Session)
    run(Runner.run(agent("Hello."), "Hi", session=session))
    run(Runner.run(second := agent("Noted."), "I like tea.", session=session))
    assert len(second.model.calls[0].input) == 3
    assert stated(memory) == ["I like tea"]

    assert [run(session.pop_item())["role"] for _ in range(2)] == ["assistant", "user"]
    assert [item["role"] for item in run(session.get_items())] == ["user", "assistant"]
    assert (len(run(session.get_items(1))), run(session.get_items(0))) == (1, [])
    assert [event.text for event in events(memory) if event.undone] == ["I like tea.", "Noted."]
    assert stated(memory) == []


def test_a_session_that_stands_alone_is_resumed_by_another_object(memory):
    run(Runner.run(agent("Hello."), "Hi", session=(first := session_of(memory))))
    assert run(session_of(memory).get_items()) == run(first.get_items()) != []
    assert len(run(session_of(memory, session_settings=SessionSettings(limit=1)).get_items())) == 1
    assert run(session_of(memory, user_id="u2").get_items()) == []
    assert run(session_of(memory, user_id="u2").pop_item()) is None


@pytest.mark.parametrize("layout", ["around compaction", "inside compaction", "wrapping, inside compaction"])
def test_compaction_loses_nothing(memory, layout):
    output = [{"type": "compaction", "id": "cmp1", "encrypted_content": "opaque"}]
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    reply = {"id": "r2", "object": "response.compaction", "created_at": 1, "output": output, "usage": usage}
    with openai_mock(lambda path, body: reply) as (url, requests):

        def compacting(inner):
            client = AsyncOpenAI(base_url=url, api_key="none")
            return OpenAIResponsesCompactionSession(
                "t1", inner, client=client, compaction_mode="input", should_trigger_compaction=lambda _: True
            )

        if layout == "around compaction":
            session = MemorySession(memory, user_id="u1", wraps=compacting(SQLiteSession("t1")))
        else:
            session = compacting(session_of(memory, layout.startswith("wrapping")))
        run(Runner.run(agent("Noted."), "The locker code was changed on Monday.", session=session))
    history = run(session.get_items())
    assert (len(requests), [item["type"] for item in history]) == (1, ["compaction"])
    assert [(event.kind, event.undone) for event in events(memory)][:2] == [("user", False), ("assistant", False)]
    assert "Monday" in recalled(memory, "locker code", session_id="t1", history=history)


@both_ways
def test_clearing_erases_both_stores_and_keeps_durable_facts(memory, wrapped):
    session = session_of(memory, wrapped)
    run(Runner.run(agent("Noted."), "The invoice is overdue. I like tea.", session=session))
    run(session.clear_session())
    assert run(session.get_items()) == []
    assert b"overdue" not in on_disk(memory.path)
    config = RunConfig(call_model_input_filter=recall_filter(session))
    run(Runner.run(again := agent("Sure."), "Some tea, please", session=session, run_config=config))
    assert "I like tea" in again.model.calls[0].input[0]["content"]
    assert len(run(session.get_items())) == 2


def test_deleting_a_user_clears_both_layers(memory, tmp_path):
    def open_session(name):
        return SQLiteSession(name, tmp_path / "sessions.db")

    for user, name in (("u1", "a"), ("u1", "b"), ("u2", "c")):
        session = MemorySession(memory, user_id=user, wraps=open_session(name))
        run(session.add_items([{"role": "user", "content": "I like tea."}]))
    assert run(forget_user(memory, user_id="u1", open_session=open_session)).sessions == ("a", "b")
    assert [len(run(open_session(name).get_items())) for name in "abc"] == [0, 0, 1]
    assert (stated(memory), stated(memory, user_id="u2")) == ([], ["I like tea"])


@both_ways
def test_a_run_goes_on_while_the_archive_is_busy_and_is_saved_later(memory, wrapped):
    say(memory, "Hello", user_id="u2")
    with Memory(memory.path, tenant="acme", timeout=0.01) as impatient:
        session = session_of(impatient, wrapped)
        with lock(memory.path, "write"):
            assert run(Runner.run(agent("Noted."), "I like tea.", session=session)).final_output == "Noted."
            assert (session.receipt.saved, len(run(session.get_items()))) == (False, 2)
        run(Runner.run(agent("Bye."), "Thanks", session=session))
    assert [event.text for event in events(memory)] == ["I like tea.", "Noted.", "Thanks", "Bye."]


def test_the_tools_search_and_trace_within_the_sessions_scope(memory):
    (fact,) = say(memory, "I like green tea.", session_id="t0").facts
    (hidden,) = say(memory, "I like black tea.", session_id="t0", agent_id="clinic", visibility="agent").facts
    session = session_of(memory, agent_id="support")
    calls = [
        function_call("search_memory", {"query": "tea"}, call_id="c1"),
        function_call("trace_memory", {"target": fact.id}, call_id="c2"),
        function_call("trace_memory", {"target": hidden.id}, call_id="c3"),
    ]
    result = run(Runner.run(agent(*calls, "Green.", tools=memory_tools(session)), "What do I drink?", session=session))
    outputs = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    assert ["green tea" in output for output in outputs] == [True, True, False]
    assert "black" not in json.dumps(outputs)
    assert [item.id for item in memory.search(user_id="u1", query="tea").items if item.kind == "tool"] == []


@pytest.fixture
def tracing():
    """Tracing to the processor alone, so nothing is uploaded."""
    before, provider = get_trace_provider(), DefaultTraceProvider()
    provider.set_disabled(False)
    provider.register_processor(ToolFailureProcessor())
    set_trace_provider(provider)
    yield
    set_trace_provider(before)


def lookup(order: str) -> str:
    if order == "bad":
        raise KeyError("no such order")
    return "An error-free result"


def call(order):
    return function_call("lookup", {"order": order}, call_id="c1")


def tool_events(memory, user="u1"):
    return [(event.ok, event.text) for event in events(memory, user) if event.kind == "tool"]


def test_a_failure_is_recorded_for_its_own_user_whatever_the_model_is_told(memory, tracing):
    tools = [function_tool(lookup, failure_error_function=lambda context, error: "Please try later.")]

    async def both():
        with trace("shared"):
            await asyncio.gather(
                Runner.run(agent(call("bad"), "Sorry.", tools=tools), "Hi", session=session_of(memory)),
                Runner.run(agent(call("good"), "Done.", tools=tools), "Hi", session=session_of(memory, user_id="u2")),
            )

    run(both())
    ((ok, text),) = tool_events(memory)
    assert (ok, "Please try later." in text, "Error running tool" in text) == (False, True, True)
    assert [ok for ok, _ in tool_events(memory, "u2")] == [None]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_failure_after_a_handoff_is_recorded(memory, tracing, streamed):
    specialist = agent(call("bad"), "Sorry.", tools=[function_tool(lookup, failure_error_function=lambda *_: "Hm.")])
    specialist.name = "Orders"
    front = agent(function_call("transfer_to_orders", {}, call_id="h1"), handoffs=[specialist])

    async def stream():
        async for _ in Runner.run_streamed(front, "Hi", session=session_of(memory)).stream_events():
            pass

    run(stream() if streamed else Runner.run(front, "Hi", session=session_of(memory)))
    assert [ok for ok, _ in tool_events(memory)] == [None, False]


def test_a_failure_after_approval_is_recorded(memory, tracing):
    tools = [function_tool(lookup, needs_approval=True, failure_error_function=lambda *_: "Hm.")]
    support, session = agent(call("bad"), "Sorry.", tools=tools), session_of(memory)
    paused = run(Runner.run(support, "Hi", session=session))
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    run(Runner.run(support, state, session=session))
    assert [ok for ok, _ in tool_events(memory)] == [False]


def test_a_fatal_failure_is_recorded_though_no_item_is(memory, tracing):
    tools = [function_tool(lookup, failure_error_function=None)]
    with pytest.raises(UserError):
        run(Runner.run(agent(call("bad"), tools=tools), "Hi", session=(session := session_of(memory))))
    assert [(ok, text.split()[0]) for ok, text in tool_events(memory)] == [(False, "lookup")]
    assert len(run(session.get_items())) == 1
