"""What the model is given of memory, and what it may put there."""

import json
from pathlib import Path

import pytest
from agents import RunConfig, Runner, RunState, SQLiteSession, function_tool
from agents.testing import function_call

from sessionmem.answers.recall import tokens
from sessionmem.integrations.agents import MemorySession, memory_tools, recall_filter
from tests.support.applications import on_disk, recalled, say, stated
from tests.support.runs import agent, run, session_of, shown, talk

PEANUTS = "I am allergic to peanuts."


def test_the_profile_reaches_any_request_once_and_within_the_budget(memory):
    talk(session_of(memory, session_id="t0"), PEANUTS)
    for number in range(30):
        say(memory, f"The satay came with side dish number {number} that evening.", session_id="t0")
    for number, request in enumerate(["Order me the satay", "Am I allergic to peanuts?"]):
        session, support = session_of(memory, session_id=f"s{number}"), agent("Well.")
        config = RunConfig(call_model_input_filter=recall_filter(session, token_budget=150))
        run(Runner.run(support, request, session=session, run_config=config))
        block = support.model.calls[0].input[0]["content"]
        assert (block.count("I am allergic to peanuts"), tokens(block) <= 150) == (1, True)
    assert talk(session_of(memory, session_id="t0"), "Order me the satay").count("I am allergic to peanuts") == 1


@pytest.mark.parametrize("resumed", [False, True])
def test_an_agent_that_gets_a_nested_history_gets_the_recall(memory, resumed):
    say(memory, f"{PEANUTS} The locker code is 4711.", session_id="t0")

    @function_tool(needs_approval=resumed)
    def look() -> str:
        return "Shut."

    lockers = agent(function_call("look", {}, call_id="c1"), "Open.", name="Lockers", tools=[look])
    front = agent(function_call("transfer_to_lockers", {}, call_id="h1"), handoffs=[lockers])

    def start(given):
        session = session_of(memory)
        config = RunConfig(call_model_input_filter=recall_filter(session), nest_handoff_history=True)
        return run(Runner.run(front, given, session=session, run_config=config))

    result = start("What is my locker code?")
    if resumed:
        state = run(RunState.from_json(front, result.to_state().to_json()))
        state.approve(state.get_interruptions()[0])
        start(state)
    assert len(lockers.model.calls) == 2
    for prompt in (json.dumps(call.input) for call in lockers.model.calls):
        assert [prompt.count(text) for text in ("<CONVERSATION HISTORY>", "4711", "peanuts")] == [1, 1, 1]


@pytest.mark.parametrize("wrapped", [False, True], ids=["alone", "wrapping"])
def test_a_forgotten_conversation_is_not_left_in_a_tools_result(memory, wrapped, tmp_path):
    def session():
        wraps = SQLiteSession("t1", tmp_path / "sessions.db") if wrapped else None
        return MemorySession(memory, user_id="u1", session_id="t1", wraps=wraps)

    (ref,) = say(memory, "The biopsy was on Friday.", session_id="t0").refs
    calls = [
        function_call("search_memory", {"query": "Friday"}, call_id="c1"),
        function_call("trace_memory", {"target": ref}, call_id="c2"),
    ]
    first = session()
    assert talk(first, "Look it up", *calls, "Found it.", tools=memory_tools(first)).count("biopsy") == 2
    memory.forget(user_id="u1", session_id="t0")
    prompt = talk(session(), "And then?")
    assert ("biopsy" in prompt, prompt.count("function_call_output")) == (False, 2)
    assert b"biopsy" not in on_disk(memory.path) + b"".join(map(Path.read_bytes, tmp_path.glob("sessions.db*")))


def test_a_result_that_the_first_release_left_in_a_wrapped_session_is_not_shown(memory):
    say(memory, "The biopsy was on Friday.", session_id="t0")
    store, asked = SQLiteSession("t1"), function_call("search_memory", {"query": "Friday"}, call_id="c1")
    run(Runner.run(first := agent(asked, "Found.", tools=memory_tools(session_of(memory))), "Look", session=store))
    assert "biopsy" in shown(first)
    assert "biopsy" not in talk(MemorySession(memory, user_id="u1", wraps=store), "Thanks")


def remember(session, text, replaces=None, request="Please note that."):
    """What the model is told when it asks to remember."""
    asked = function_call("remember", {"text": text, "replaces": replaces}, call_id="c1")
    return json.loads(talk(session, request, asked, "Done.", tools=memory_tools(session, remember=True)))[-1]["output"]


def test_the_model_remembers_and_replaces(memory):
    assert [tool.name for tool in memory_tools(session_of(memory))] == ["search_memory", "trace_memory"]
    assert remember(session_of(memory), "Orders ship to Oslo.") == "Remembered."
    (old,) = memory.facts(user_id="u1")
    remember(session_of(memory, session_id="t2"), "Orders ship to Bergen.", f"[{old.id}]")
    assert [(fact.text, fact.source) for fact in memory.facts(user_id="u1")] == [
        ("Orders ship to Bergen.", "application")
    ]
    prompt = talk(session_of(memory, session_id="t3"), "Where do my orders ship?")
    assert ("Bergen" in prompt, "Oslo" in prompt) == (True, False)
    assert remember(session_of(memory, session_id="t4"), " ").startswith("Not remembered. text must")


def test_the_model_may_replace_a_fact_that_the_request_has_just_replaced(memory):
    (old,) = say(memory, "I live in Lisbon.", session_id="t0").facts
    remember(session := session_of(memory), "The user's home is in Porto.", old.id, "I moved to Porto.")
    assert (session.receipt.warnings, "Lisbon" in str(stated(memory))) == ((), False)
    assert "The user's home is in Porto." in stated(memory)


def test_the_model_remembers_within_the_sessions_scope(memory):
    (other,) = say(memory, "I like tea.", user_id="u2").facts
    (hidden,) = say(memory, "I like gin.", session_id="t0", agent_id="clinic", visibility="agent").facts
    session = session_of(memory, agent_id="support")
    assert set(memory_tools(session, remember=True)[-1].params_json_schema["properties"]) == {"text", "replaces"}
    for number, name in enumerate((other.id, hidden.id, "f-000000000000")):
        told = remember(session_of(memory, session_id=f"s{number}", agent_id="support"), "Likes milk.", name)
        assert told.startswith(f"Not remembered. There is no fact {name!r}.")
    assert (stated(memory, user_id="u2"), stated(memory, agent_id="clinic")) == (["I like tea"], ["I like gin"])

    remember(session_of(memory, session_id="c1", agent_id="clinic", visibility="agent"), "Takes warfarin.")
    remember(session_of(memory, session_id="c2", agent_id="clinic"), "Gave up gin.", hidden.id)
    assert stated(memory, agent_id="clinic") == ["Takes warfarin.", "Gave up gin."]
    assert recalled(memory, "warfarin gin", agent_id="support", standing=True) == ""


def test_the_model_remembers_in_a_run_that_has_no_session(memory):
    asked = function_call("remember", {"text": "Orders ship to Oslo.", "replaces": None}, call_id="c1")
    run(Runner.run(agent(asked, "Done.", tools=memory_tools(session_of(memory), remember=True)), "Note it."))
    assert stated(memory) == ["Orders ship to Oslo."]
