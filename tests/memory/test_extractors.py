"""Extractors, and `LLMExtractor` with the real clients of the `openai` package."""

import asyncio
import json
import multiprocessing
import pickle
import shutil
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from openai import AsyncOpenAI, DefaultAsyncHttpxClient, DefaultHttpxClient, OpenAI

from sessionmem import AsyncMemory, Memory, UsageError
from sessionmem.derive.facts import read
from sessionmem.derive.facts.statements import statement_id
from sessionmem.memory import Finding, LLMExtractor, Veto
from tests.support.applications import recalled, say, stated
from tests.support.endpoints import Endpoint, answer, error

both_clients = pytest.mark.parametrize("kind", [OpenAI, AsyncOpenAI])
NOTHING = answer('{"facts": []}')
GRAZ, LINZ, WELS, WARD = QUESTIONS = "Where is Graz?", "How far is Linz?", "Is Wels big?", "Which ward is open?"


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        server.responses = [quoting()]
        yield server


@pytest.fixture
def assisted(tmp_path, endpoint):
    with Memory(tmp_path / "archive", tenant="acme", extractor=extractor(endpoint)) as memory:
        yield memory


def client(endpoint, kind=OpenAI, **options):
    return kind(base_url=endpoint.address, api_key="key", **{"max_retries": 0} | options)


def extractor(endpoint, **options):
    return LLMExtractor(client(endpoint), "small", **options)


def sent(request):
    return json.loads(request.body["messages"][1]["content"])


def known(request):
    return {fact["text"]: fact for fact in sent(request)[0].get("known", ())}


def quoting(replaces=(), vetoes=(), finds=True):
    """A model that takes the whole first message for a fact. It names known facts by their text."""

    def respond(request):
        first, ids = sent(request)[0], {text: fact["id"] for text, fact in known(request).items()}
        fact = {"ref": first["ref"], "quote": first["text"], "replaces": [ids.get(name, name) for name in replaces]}
        return answer(json.dumps({"facts": [fact] * finds, "vetoes": [ids.get(name, name) for name in vetoes]}))

    return respond


def after_a_rebuild(memory, **scope):
    """From the log alone, and with no extractor."""
    memory.close()
    shutil.rmtree(memory.path / "derived")
    with Memory(memory.path, tenant="acme") as plain:
        return stated(plain, **scope)


# What it may say


def test_the_reader_alone_finds_no_fact_in_what_these_tests_have_extracted(memory):
    assert [say(memory, text).facts for text in QUESTIONS] == [()] * 4


def test_it_supersedes_a_fact_that_it_is_shown_and_a_rebuild_asks_no_model(assisted, endpoint):
    old = assisted.remember(user_id="u1", text="Orders ship to Oslo.")
    endpoint.responses = [quoting(replaces=[old.text])]
    assert say(assisted, GRAZ).superseded == (old.id,)
    shown = {"id": old.id, "kind": old.kind, "text": old.text, "stated": "earlier", "source": "application"}
    assert known(endpoint.requests[0]) == {old.text: shown | {"replaces": []}}
    assert "Oslo" not in recalled(assisted, "Where do orders ship?")
    assert (after_a_rebuild(assisted), len(endpoint.requests)) == ([GRAZ], 1)


def test_it_adds_to_what_the_readers_fact_replaces(assisted, endpoint):
    say(assisted, GRAZ)
    endpoint.responses = [quoting(replaces=[GRAZ])]
    assert len(say(assisted, "I live in Leeds.").superseded) == 1
    assert after_a_rebuild(assisted) == ["I live in Leeds."]


def test_what_the_reader_has_found_is_not_kept_twice(assisted, endpoint):
    (fact,) = say(assisted, "I live in Leeds.").facts
    assert (known(endpoint.requests[0])[fact.text]["stated"], fact.mentions) == ("here", 1)
    assert stated(assisted) == [fact.text]


@pytest.mark.parametrize("finds", [False, True], ids=["no fact", "a fact that replaces nothing"])
def test_a_veto_of_the_readers_correction_brings_the_old_fact_back(assisted, endpoint, finds):
    (old,) = say(assisted, "I live in Leeds.").facts
    endpoint.responses = [quoting(vetoes=["I moved to Porto"], finds=finds)]
    receipt = say(assisted, "I moved to Porto.", session_id="t2")
    shown = known(endpoint.requests[-1])
    assert (shown["I moved to Porto"]["replaces"], shown[old.text]["stated"]) == ([old.id], "earlier")
    assert (receipt.vetoed, receipt.superseded) == ((shown["I moved to Porto"]["id"],), ())
    assert stated(assisted) == after_a_rebuild(assisted) == [old.text, *["I moved to Porto."] * finds]


def test_a_veto_of_an_earlier_fact_lasts_as_long_as_its_conversations_facts(assisted, endpoint):
    for session in ("t0", "t1"):
        (fact,) = say(assisted, "I live in Leeds.", session_id=session).facts
    endpoint.responses = [quoting(vetoes=[fact.text], finds=False)]
    assert say(assisted, "Hello", session_id="t2").vetoed == (fact.id,)
    assert stated(assisted) == []
    assisted.forget(user_id="u1", session_id="t2", keep_facts=True)
    assert after_a_rebuild(assisted) == []
    assisted.forget(user_id="u1", session_id="t2")
    assert stated(assisted) == [fact.text]


@pytest.mark.parametrize("verdict", ["replaces", "vetoes"])
def test_a_verdict_holds_when_a_later_reader_cuts_the_words_otherwise(assisted, endpoint, monkeypatch, verdict):
    (old,) = say(assisted, "I live in Leeds.").facts
    endpoint.responses = [quoting(**{verdict: [old.text]})]
    say(assisted, GRAZ, session_id="t2")

    def other_reader(message, earlier):
        reading = read(message, earlier)
        name = statement_id(message.event.ref, "live in Leeds")
        words = {"id": name, "text": "live in Leeds", "quotes": ((message.event.ref, "live in Leeds"),)}
        reading.statements[:] = [replace(said, **words) for said in reading.statements]
        return reading

    monkeypatch.setattr("sessionmem.indexes.memory.entries.read", other_reader)
    assert after_a_rebuild(assisted) == [GRAZ]
    assisted.forget(user_id="u1", session_id="t2")
    assert stated(assisted) == ["live in Leeds"]


def test_it_neither_sees_nor_touches_what_the_scope_may_not(assisted, endpoint):
    clinic = {"agent_id": "clinic", "visibility": "agent"}
    scopes = {"user_id": "u2"}, {"user_id": "u1"} | clinic
    names = [assisted.remember(text="Takes warfarin.", **scope).id for scope in scopes]
    public = assisted.remember(user_id="u1", text="Orders ship to Oslo.")
    endpoint.responses = [quoting(replaces=names, vetoes=[*names, public.id])]
    receipt = say(assisted, GRAZ, agent_id="support")
    assert receipt.warnings == ("5 of the facts that the extractor named were not its to change.",)
    assert "warfarin" not in json.dumps(endpoint.requests[0].body)
    endpoint.responses = [quoting(replaces=[public.id], vetoes=[GRAZ])]
    say(assisted, LINZ, session_id="t2", **clinic)
    assert stated(assisted, agent_id="clinic") == ["Takes warfarin.", LINZ]
    assert (stated(assisted), stated(assisted, user_id="u2")) == ([public.text, GRAZ], ["Takes warfarin."])


def test_a_callable_is_given_the_facts_only_if_it_asks_for_them(memory):
    def released(messages, facts=(GRAZ,)):
        return [Finding(ref=messages[0].ref, quote=quote) for quote in facts]

    def judging(messages, *, facts):
        return [Veto(fact=fact.id) for fact in facts]

    for function, text, left in ((released, GRAZ, [GRAZ]), (judging, "Hello", [])):
        with Memory(memory.path, tenant="acme", extractor=function) as assisted:
            assert (say(assisted, text).warnings, stated(assisted)) == ((), left)


def test_a_loosely_worded_answer_is_understood(assisted, endpoint):
    (old,) = say(assisted, GRAZ).facts

    def respond(request):
        fact = {"ref": sent(request)[0]["ref"], "quote": LINZ, "kind": "Preference", "subject": None}
        facts = [fact | {"replaces": old.id}] * 2
        return answer(f"<think>{{Hm}}</think>Here: {json.dumps({'facts': facts, 'vetoes': None})} Done.")

    endpoint.responses = [respond]
    receipt = say(assisted, LINZ)
    assert ([(fact.kind, fact.mentions) for fact in receipt.facts], stated(assisted)) == ([("preference", 1)], [LINZ])


# What it is sent


def test_a_request_is_bounded_and_keeps_the_ends_of_a_long_message(tmp_path, endpoint):
    endpoint.responses = [NOTHING]
    with Memory(tmp_path / "archive", extractor=extractor(endpoint, max_characters=2000)) as memory:
        for number in range(35):
            memory.remember(user_id="u1", text=f"{'Kayak' if number == 3 else f'Thing{number}'} " * 40)
        turn = [{"role": "user", "content": "What is a kayak?"}, {"role": "assistant", "content": "Well. " * 2000}]
        pasted = {"role": "user", "content": f"First. {'log line ' * 5000} Last."}
        memory.add(user_id="u1", messages=[*turn, pasted, *turn * 12])
    assert [len(sent(request)) for request in endpoint.requests] == [19, 8]
    for request in endpoint.requests:
        assert sum(len(message["text"]) for message in sent(request)) <= 2000
        earlier = [text for text, fact in known(request).items() if fact["stated"] == "earlier"]
        assert (len(earlier), max(map(len, earlier)) <= 200, "Kayak" in earlier[0]) == (30, True, True)
    texts = [message["text"] for message in sent(endpoint.requests[0])]
    assert (texts[0], texts[2][:6], texts[2][-5:]) == ("What is a kayak?", "First.", "Last.")


# Clients


@pytest.mark.parametrize("background", [False, True])
def test_an_async_client_serves_both_memories_and_its_own_event_loop(tmp_path, endpoint, background):
    shared = client(endpoint, AsyncOpenAI)
    options = {"extractor": LLMExtractor(shared, "small"), "background": background}

    async def main():
        async with AsyncMemory(tmp_path / "archive", **options) as memory:
            await memory.add(user_id="u1", messages=[{"role": "user", "content": GRAZ}])
            say(memory.sync, LINZ)
            memory.sync.flush()  # The loop stands still meanwhile.
            endpoint.responses = [NOTHING]
            await shared.chat.completions.create(model="small", messages=[])
            await shared.close()

    asyncio.run(main())
    endpoint.responses = [quoting()]
    with Memory(tmp_path / "archive", **options) as memory:
        say(memory, WELS)
        memory.flush()
        assert stated(memory) == [GRAZ, LINZ, WELS]


@pytest.mark.parametrize(("kind", "transport"), [(OpenAI, DefaultHttpxClient), (AsyncOpenAI, DefaultAsyncHttpxClient)])
def test_a_client_with_its_own_transport_keeps_it_and_is_pickled_as_a_function(memory, endpoint, kind, transport):
    own = LLMExtractor(client(endpoint, kind, http_client=transport(headers={"X-Proxy": "yes"})), "small")
    with pytest.raises(UsageError, match="top-level function"):
        pickle.dumps(own)
    made = pickle.loads(pickle.dumps(LLMExtractor(partial(kind, base_url=endpoint.address, api_key="key"), "small")))
    for each, text in ((own, GRAZ), (own, LINZ), (made, WELS)):
        with Memory(memory.path, tenant="acme", extractor=each) as assisted:
            assert [fact.text for fact in say(assisted, text).facts] == [text]
    assert [request.headers["X-Proxy"] for request in endpoint.requests] == ["yes", "yes", None]


@both_clients
def test_it_works_in_a_worker_process(tmp_path, endpoint, kind):
    given = client(endpoint, kind, organization="org", default_headers={"X-Team": "a"}, default_query={"v": "2"})
    with Memory(tmp_path / "archive", extractor=LLMExtractor(given, "small")) as memory:
        say(memory, GRAZ)
        with multiprocessing.get_context("fork").Pool(1) as pool:  # Its arguments are pickled.
            assert pool.apply(say, (memory, LINZ)).warnings == ()
        assert stated(memory) == [GRAZ, LINZ]
    names = "Authorization", "OpenAI-Organization", "X-Team"
    settings = [(request.path, *map(request.headers.get, names)) for request in endpoint.requests]
    assert settings == [("/chat/completions?v=2", "Bearer key", "org", "a")] * 2


def test_any_object_with_the_clients_method_will_do(tmp_path):
    def create(messages, **options):
        facts = [{"ref": json.loads(messages[1]["content"])[0]["ref"], "quote": GRAZ}]
        return SimpleNamespace(choices=[SimpleNamespace(message=SimpleNamespace(content=json.dumps({"facts": facts})))])

    fake = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))
    with Memory(tmp_path / "archive", extractor=LLMExtractor(fake, "small")) as memory:
        assert [fact.text for fact in say(memory, GRAZ).facts] == [GRAZ]


@pytest.mark.parametrize("wrong", [{"client": "key"}, {"timeout": 0}, {"max_characters": 10}])
def test_a_wrong_argument_is_refused(wrong):
    with pytest.raises(UsageError, match="It was"):
        LLMExtractor(**{"client": OpenAI, "model": "small"} | wrong)


@both_clients
def test_the_clients_retries_are_made_while_the_timeout_leaves_room(tmp_path, endpoint, kind):
    busy, patient = error(503, "busy", retry_after_ms="1"), client(endpoint, kind, max_retries=3)
    with Memory(tmp_path / "archive", extractor=LLMExtractor(patient, "small", timeout=30)) as memory:
        for responses, expected in [
            ([busy, NOTHING], (2, 0)),
            ([busy], (4, 1)),
            ([error(429, "slow down", retry_after="40")], (1, 1)),
            ([error(401, "no key")], (1, 1)),
        ]:
            endpoint.responses, endpoint.requests = responses, []
            warnings = say(memory, GRAZ).warnings
            assert (len(endpoint.requests), len(warnings)) == expected


@both_clients
def test_a_server_that_does_not_answer_is_not_asked_again(tmp_path, endpoint, kind):
    released = threading.Event()
    endpoint.responses = [lambda request: released.wait(60) and NOTHING]
    hasty = LLMExtractor(client(endpoint, kind, max_retries=5), "small", timeout=0.3)
    with Memory(tmp_path / "archive", extractor=hasty) as memory:
        (warning,) = say(memory, GRAZ).warnings
    released.set()
    assert (warning.endswith("no answer came in 0.3 seconds"), len(endpoint.requests) <= 1) == (True, True)


# Later


@pytest.mark.parametrize(
    "failure", [error(500, "down"), answer("no JSON here"), answer('{"result": []}'), answer('{"facts": []}', "length")]
)
def test_a_failure_leaves_the_readers_facts_and_is_extracted_after_a_restart(assisted, endpoint, failure):
    endpoint.responses = [failure, failure, quoting()]
    receipt = say(assisted, "I live in Leeds.")
    assert [fact.text for fact in receipt.facts] == ["I live in Leeds"]
    assert receipt.warnings[0].startswith("The extractor failed")
    say(assisted, GRAZ, "Gut.")
    say(assisted, LINZ)
    assisted.close()
    with Memory(assisted.path, tenant="acme", extractor=extractor(endpoint)) as restarted:
        done = restarted.extract()
        assert (done.exchanges, done.findings, done.left, restarted.extract().exchanges) == (2, 1, 0, 0)
        assert stated(restarted) == ["I live in Leeds", GRAZ, LINZ]
    assert [message["text"] for message in sent(endpoint.requests[-1])] == [GRAZ, "Gut."]
    shown = {text: fact["stated"] for text, fact in known(endpoint.requests[-1]).items()}
    assert shown == {"I live in Leeds": "earlier", LINZ: "later"}


def test_a_retry_of_an_add_asks_again_only_if_the_first_failed(assisted, endpoint):
    endpoint.responses = [error(500, "down"), quoting()]
    assert [len(say(assisted, GRAZ, exchange_id="x").facts) for _ in range(3)] == [0, 1, 1]
    assert len(endpoint.requests) == 2


def test_older_exchanges_are_read_in_order_and_within_their_scope(assisted, endpoint):
    with Memory(assisted.path, tenant="acme") as plain, Memory(assisted.path, tenant="globex") as other:
        say(plain, LINZ, session_id="a", time="2026-03-01")
        say(plain, GRAZ, session_id="b", time="2026-02-01")
        say(plain, WARD, session_id="c", time="2026-01-01", agent_id="clinic", visibility="agent")
        say(plain, WELS, user_id="u2")
        say(other, WELS)
        with pytest.raises(UsageError, match="no extractor"):
            plain.extract()
    endpoint.responses = [quoting(), quoting(), quoting(replaces=[GRAZ]), quoting()]
    steps = [assisted.extract(limit=0), assisted.extract(user_id="u1", limit=2), assisted.extract()]
    assert [(step.exchanges, step.left, step.warnings) for step in steps] == [(0, 4, ()), (2, 1, ()), (2, 0, ())]
    assert [list(known(request)) for request in endpoint.requests] == [[], [], [GRAZ], []]
    assert (stated(assisted), stated(assisted, agent_id="clinic")) == ([LINZ], [WARD, LINZ])


def test_catching_up_passes_over_a_refused_exchange_and_stops_at_an_outage(assisted, endpoint):
    with Memory(assisted.path, tenant="acme") as plain:
        plain.add(user_id="u1", messages=[{"role": "user", "content": "Hello"} for _ in range(6)])
    endpoint.responses = [error(503, "down")]
    assert (assisted.extract().left, len(endpoint.requests)) == (6, 3)
    endpoint.responses = [error(400, "filtered")] * 4 + [NOTHING]
    done = assisted.extract()
    assert (done.exchanges, done.left, "filtered" in done.warnings[0]) == (2, 4, True)
