"""The application's own sessions, when users have the same thread id or OpenAI hosts the conversation."""

import json

import httpx2
import pytest
from agents import OpenAIConversationsSession, Runner, SQLiteSession
from agents.testing import assistant_message
from openai import AsyncOpenAI

from sessionmem import Memory, UsageError
from sessionmem.integrations.agents import MemorySession, forget_user
from sessionmem.pipeline.runner import lock
from tests.support.applications import openai_mock, say
from tests.support.runs import COMPACTED, agent, compacting, events, history, run, shown, talk

FIRST, SECOND = ["The safe opens with 4711.", "Kept."], ["Where is the parcel?", "In Hull."]


@pytest.fixture
def open_session(tmp_path):
    return lambda key: SQLiteSession(key, tmp_path / "sessions.db")


@pytest.fixture(params=["open_session", "wraps"])
def session(request, memory, open_session):
    """A new object for each request, as in a server."""

    def make(user, owner=memory):
        how = {"wraps": open_session("t1")} if request.param == "wraps" else {"open_session": open_session}
        return MemorySession(owner, user_id=user, session_id="t1", **how)

    return make


def test_users_and_tenants_with_one_thread_id_neither_see_nor_erase_each_other(memory, session, open_session):
    talk(session("u1"), *FIRST)
    with Memory(memory.path, tenant="globex") as other:
        assert "4711" not in talk(session("u2"), *SECOND) + talk(session("u1", other), "Hi")
    assert "parcel" not in talk(session("u1"), "Thanks", "Bye.")
    assert history(session("u2")) == SECOND
    assert run(session("u3").pop_item()) is None
    run(session("u3").clear_session())
    run(forget_user(memory, user_id="u2", open_session=open_session))
    assert (history(session("u1")), history(session("u2"))) == ([*FIRST, "Thanks", "Bye."], [])
    stored = session("u1").wraps
    assert len(history(stored)) == 4
    run(forget_user(memory, user_id="u1", open_session=open_session))
    assert history(stored) == []


def test_the_second_user_keeps_their_history_when_the_first_clears_theirs(session):
    talk(session("u1"), *FIRST)
    talk(session("u2"), *SECOND)
    run(session("u1").clear_session())
    assert (history(session("u1")), history(session("u2"))) == ([], SECOND)


def test_users_are_kept_apart_while_the_archive_is_busy(memory, session):
    say(memory, "Hello", user_id="u3", session_id="t0")
    with Memory(memory.path, tenant="acme", timeout=0.01) as impatient, lock(memory.path, "write"):
        talk(session("u1", impatient), *FIRST)
        assert "4711" not in talk(session("u2", impatient), *SECOND)


def test_a_thread_that_the_first_release_mixed_comes_apart(memory, session, open_session):
    for user, turn in (("u1", FIRST), ("u2", SECOND)):
        talk(MemorySession(memory, user_id=user, wraps=open_session("t1"), shared=True), *turn)
    assert history(open_session("t1")) == FIRST + SECOND
    assert (history(session("u1")), history(session("u2"))) == (FIRST, SECOND)
    run(session("u1").clear_session())
    assert ("4711" in str(history(open_session("t1"))), history(session("u2"))) == (False, SECOND)


def test_a_conversation_keeps_its_history_under_either_form(memory, session, open_session):
    run(open_session("t1").add_items([{"role": "user", "content": "From before the archive."}]))
    talk(MemorySession(memory, user_id="u1", wraps=open_session("t1")), *FIRST)
    talk(session("u1"), *SECOND)
    assert history(session("u1")) == history(session("u1").wraps) == ["From before the archive.", *FIRST, *SECOND]
    run(forget_user(memory, user_id="u1", open_session=open_session))
    assert history(open_session("t1")) == history(session("u1").wraps) == []


def test_a_history_under_the_plain_id_is_not_taken_without_evidence(memory, open_session):
    run(open_session("t1").add_items([{"role": "user", "content": FIRST[0]}]))
    say(memory, *SECOND)
    assert history(MemorySession(memory, user_id="u1", session_id="t1", open_session=open_session)) == SECOND
    assert history(open_session("t1")) == FIRST[:1]


def test_separate_stores_with_one_thread_id_are_both_used(memory):
    own = {user: SQLiteSession("t1") for user in ("u1", "u2")}
    older = [{"role": "user", "content": text} for text in ("Hi", "Any news?", "Call back.", "Bye")]
    run(own["u2"].add_items(older))
    for user, store in own.items():
        talk(MemorySession(memory, user_id=user, wraps=store), "Hi", "Hello.")
    assert [len(history(store)) for store in own.values()] == [2, 6]


def test_another_users_session_is_not_compacted(memory, open_session):
    talk(MemorySession(memory, user_id="u1", wraps=open_session("t1")), *FIRST)
    with openai_mock(lambda path, body: COMPACTED) as (url, requests):
        talk(MemorySession(memory, user_id="u2", wraps=compacting(open_session("t1"), url, always=True)), *SECOND)
    assert (requests, history(open_session("t1"))) == ([], FIRST)


def test_a_thread_id_that_looks_like_a_key_opens_nothing(memory, open_session):
    talk(first := MemorySession(memory, user_id="u1", session_id="t1", open_session=open_session), *FIRST)
    scope = {"user_id": "u2", "session_id": first.wraps.session_id}
    say(memory, "Hello", **scope)
    assert "4711" not in str(history(MemorySession(memory, open_session=open_session, **scope)))
    run(forget_user(memory, user_id="u2", open_session=open_session))
    assert history(first) == FIRST


def test_one_way_to_keep_the_history_is_asked_for(memory, open_session):
    for wrong in ({"wraps": open_session("t1"), "open_session": open_session}, {"shared": True}):
        with pytest.raises(UsageError, match="not both"):
            MemorySession(memory, user_id="u1", session_id="t1", **wrong)


def test_a_hosted_conversation_is_sent_the_same_with_and_without_memory(memory):
    def sent(wrap):
        items, posted = [], []

        def serve(request):
            if request.url.path.endswith("/conversations"):
                return httpx2.Response(200, json={"id": "conv_1", "object": "conversation", "created_at": 1})
            if request.method == "POST":
                for item in json.loads(request.content)["items"]:
                    posted.append(item)
                    parts = [{"type": "input_text", "text": "Hi"}] if item["role"] == "user" else item["content"]
                    items.append(item | {"type": "message", "id": f"msg_{len(posted)}", "content": parts})
            return httpx2.Response(200, json={"object": "list", "data": items, "has_more": False})

        http = httpx2.AsyncClient(transport=httpx2.MockTransport(serve))
        client = AsyncOpenAI(base_url="http://127.0.0.1:9", api_key="none", http_client=http)
        session = wrap(OpenAIConversationsSession(openai_client=client))
        speakers = [agent(assistant_message("Hello.", item_id="msg_stale")) for _ in range(2)]
        for speaker in speakers:
            run(Runner.run(speaker, "Hi", session=session))
        return json.dumps(posted), shown(speakers[1])

    posted, prompt = sent(lambda hosted: MemorySession(memory, user_id="u1", session_id="t1", wraps=hosted))
    assert ("msg_stale" in posted, (posted, prompt)) == (False, sent(lambda hosted: hosted))
    assert [event.text for event in events(memory)] == ["Hi", "Hello."] * 2
