import asyncio
import json
import time
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from agents import (
    RunConfig,
    Runner,
    Session,
    SessionSettings,
    SQLiteSession,
    UserError,
    function_tool,
    trace,
)
from agents.testing import function_call
from agents.tracing import get_trace_provider, set_trace_provider
from agents.tracing.provider import DefaultTraceProvider
from pydantic import BaseModel

from sessionmem import Memory, UsageError
from sessionmem.integrations.agents import MemorySession, ToolFailureProcessor, forget_user, memory_tools, recall_filter
from sessionmem.pipeline.runner import lock
from tests.support.applications import on_disk, openai_mock, recalled, say, stated
from tests.support.runs import COMPACTED, agent, compacting, events, history, run, session_of, talk

both_ways = pytest.mark.parametrize("wrapped", [False, True], ids=["alone", "wrapping"])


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
    with openai_mock(lambda path, body: COMPACTED) as (url, requests):
        if layout == "around compaction":
            session = MemorySession(memory, user_id="u1", wraps=compacting(SQLiteSession("t1"), url, always=True))
        else:
            session = compacting(session_of(memory, layout.startswith("wrapping")), url, always=True)
        run(Runner.run(agent("Noted."), "The locker code was changed on Monday.", session=session))
    items = run(session.get_items())
    assert (len(requests), [item["type"] for item in items]) == (1, ["compaction"])
    assert [(event.kind, event.undone) for event in events(memory)][:2] == [("user", False), ("assistant", False)]
    assert "Monday" in recalled(memory, "locker code", session_id="t1", history=items)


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


def test_a_new_session_has_the_history_and_loses_no_turn_while_the_archive_is_busy(memory):
    talk(session_of(memory), "Where is order 12?", call("12"), "On its way.", tools=[function_tool(lookup)])
    with Memory(memory.path, tenant="acme", timeout=0.01) as impatient, lock(memory.path, "write"):
        prompt = json.loads(talk(session_of(impatient), "I like tea."))
        assert [item.get("content") or item.get("output") or item["arguments"] for item in prompt] == [
            *("Where is order 12?", '{"order":"12"}', "An error-free result", "On its way.", "I like tea.")
        ]
        assert run(session_of(impatient).pop_item())["role"] == "assistant"
        assert history(session_of(impatient)) == ["Where is order 12?", "On its way.", "I like tea."]
        assert history(session_of(impatient, user_id="u2")) == []
    assert history(session_of(memory)) == ["Where is order 12?", "On its way.", "I like tea."]
    assert stated(memory) == ["I like tea"]


def test_a_waiting_turn_is_saved_unasked_once_the_archive_is_free(memory):
    say(memory, "Hello", user_id="u2")
    with Memory(memory.path, tenant="acme", timeout=0.01) as impatient:
        with lock(memory.path, "write"):
            talk(session_of(impatient), "I like tea.")
        deadline = time.monotonic() + 60
        while not stated(memory) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert stated(memory) == ["I like tea"]


def test_a_waiting_turn_does_not_outlive_the_deletion_of_its_user(memory):
    say(memory, "Hello")
    with Memory(memory.path, tenant="acme", timeout=0.01) as impatient:
        with lock(memory.path, "write"):
            for user in ("u1", "u2"):
                talk(session_of(impatient, user_id=user), f"The parcel of {user} is late.")
        impatient.forget(user_id="u1")
    disk = on_disk(memory.path)
    assert (b"parcel of u1" in disk, b"parcel of u2" in disk) == (False, True)


def test_a_turn_that_the_redactor_refuses_holds_up_no_other(tmp_path):
    with Memory(tmp_path / "archive", redact=lambda text: None if "!" in text else text) as memory:
        session = session_of(memory)
        for text, saved in (("Stop!", False), ("Go on.", True)):
            run(session.add_items([{"role": "user", "content": text}]))
            assert session.receipt.saved == saved
        assert history(session) == ["Go on."]


class Order(BaseModel):
    dish: str
    type: str = "takeaway"


@dataclass
class Table:
    dish: str


@pytest.mark.parametrize(
    ("kind", "written"),
    [
        (Order, '{"dish": "satay", "type": "takeaway"}'),
        (Table, '{"response": {"dish": "satay"}}'),
        (list[Order], '{"response": [{"dish": "satay", "type": "takeaway"}]}'),
        (int, '{"response": 4711}'),
    ],
)
def test_a_structured_final_output_is_an_event(memory, kind, written):
    output = run(Runner.run(agent(written, output_type=kind), "Order")).final_output
    receipt = memory.add(user_id="u1", session_id="t1", messages=[{"role": "assistant", "content": output}])
    ((ref, text),) = [(event.ref, event.text) for event in events(memory)]
    assert (receipt.refs, json.loads(text)) == ((ref,), json.loads(written).get("response", json.loads(written)))
    assert history(session_of(memory)) == [text]


@both_ways
def test_session_settings_may_be_a_dict(memory, wrapped):
    session = session_of(memory, wrapped, session_settings={"limit": 1})
    talk(session, "Hi", "Hello.")
    assert (len(json.loads(talk(session, "Bye"))), len(run(session.get_items(9)))) == (2, 4)
    assert len(json.loads(talk(session, "Well", config={"session_settings": {"limit": 4}}))) == 5
    with pytest.raises(UsageError, match="session_settings"):
        session_of(memory, session_settings={"limt": 1})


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
    yield provider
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
    tracing.force_flush()
    assert [(ok, text.split()[0]) for ok, text in tool_events(memory)] == [(False, "lookup")]
    assert len(run(session.get_items())) == 1


def test_recording_a_failure_does_not_hold_up_the_event_loop(memory, tracing):
    """The lock is released on the loop after the call's span has ended, so waiting for it there would be in vain."""

    async def main():
        with ExitStack() as held:

            class Releasing(ToolFailureProcessor):
                def on_span_end(self, span):
                    if span.error:
                        held.close()

            async def lookup(order: str) -> str:
                held.enter_context(lock(memory.path, "write"))
                raise KeyError(order)

            tracing.register_processor(Releasing())
            tools = [function_tool(lookup, failure_error_function=lambda *_: "Hm.")]
            await Runner.run(agent(call("bad"), "Sorry.", tools=tools), "Hi", session=session_of(memory))

    run(main())
    assert [ok for ok, _ in tool_events(memory)] == [False]
