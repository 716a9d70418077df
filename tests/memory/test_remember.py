import re
import shutil
from functools import partial

import pytest

from sessionmem import Archive, ArchiveBusyError, Memory, NotFoundError, UsageError
from sessionmem.answers.recall import tokens
from sessionmem.derive.facts import Reading, interpret
from sessionmem.indexes.memory import entries as index
from sessionmem.pipeline.runner import lock
from tests.support.applications import on_disk, recalled, say, stated


def test_a_remembered_fact_is_marked_as_the_applications(memory):
    fact = memory.remember(user_id="u1", text="Is on the Gold plan")
    assert (fact.source, fact.text, fact.evidence, fact.kept_from) == ("application", "Is on the Gold plan", (), ())
    recall = memory.search(user_id="u1", query="Which plan?")
    assert recall.items == (fact,)
    assert f"- application noted: Is on the Gold plan [{fact.id}]" in str(recall)
    assert fact.time[:10] in str(recall)
    assert "application noted: Is on the Gold plan" in str(memory.trace(user_id="u1", target=fact.id))
    assert memory.remember(user_id="u1", text="Is on the Gold plan").id == fact.id
    assert (memory.sessions(user_id="u1"), recalled(memory, "plan", user_id="u2")) == ([], "")


def test_it_replaces_a_users_fact_or_its_own_also_after_a_rebuild(memory):
    (old,) = say(memory, "I live in Leeds.", time="2100-01-01").facts
    first = memory.remember(user_id="u1", text="Has settled in Bergen", replaces=old.id)
    second = memory.remember(user_id="u1", text="Has settled in Tromsø", replaces=first.id)
    assert memory.remember(user_id="u1", text="Has settled in Tromsø", replaces=first.id) == second
    history = memory.facts(user_id="u1", superseded=True)
    assert [fact.superseded_by for fact in history] == [first.id, second.id, None]
    assert [item.id for item in memory.search(user_id="u1", query="Leeds").items] == [second.id]
    assert "Superseded: I live in Leeds" in str(memory.trace(user_id="u1", target=second.id))
    memory.close()
    shutil.rmtree(memory.path / "derived")
    assert memory.facts(user_id="u1", superseded=True) == history


def test_replaces_must_name_a_current_fact_that_the_caller_sees(memory):
    with pytest.raises(NotFoundError, match="f-1"):
        memory.remember(user_id="u1", text="Owns a kayak", replaces="f-1")
    others = memory.remember(user_id="u2", text="Owns a canoe")
    private = memory.remember(user_id="u1", text="Owns a punt", agent_id="a", visibility="agent")
    for name in (others.id, private.id, "f-000000000000", "", 7):
        with pytest.raises(NotFoundError, match="nothing was saved"):
            memory.remember(user_id="u1", text="Owns a kayak", replaces=name)
    new = memory.remember(user_id="u1", text="Owns a dinghy", replaces=private.id, agent_id="a")
    assert (new.visibility, stated(memory), stated(memory, user_id="u2")) == ("agent", [], ["Owns a canoe"])
    with pytest.raises(UsageError, match=new.id):
        memory.remember(user_id="u1", text="Owns a kayak", replaces=private.id, agent_id="a")
    assert b"kayak" not in on_disk(memory.path)


@pytest.mark.parametrize(
    "wrong", [{"text": " "}, {"text": None}, {"text": "x" * 1001}, {"kind": "wish"}, {"visibility": "session"}]
)
def test_a_wrong_argument_writes_nothing(memory, wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        memory.remember(**{"user_id": "u1", "text": "Owns a kayak"} | wrong)
    assert not memory.path.exists()


def test_it_is_redacted_and_masked_before_it_is_written(tmp_path):
    with Memory(tmp_path / "archive", redact=partial(re.sub, r"\d{7,}", "#")) as memory:
        fact = memory.remember(user_id="u1", text="Rings from 5550142777, with the key sk-proj-" + "a1B2" * 12)
        assert fact.text == "Rings from #, with the key [secret]"
        assert not re.search(b"5550142777|a1b2a1b2", on_disk(memory.path))


def test_a_busy_archive_raises(memory):
    say(memory, "Hello")
    with Memory(memory.path, timeout=0.05) as impatient, lock(memory.path, "write"), pytest.raises(ArchiveBusyError):
        impatient.remember(user_id="u1", text="Owns a kayak")


def test_it_is_forgotten_by_its_id_or_with_its_conversation(memory):
    call = {"type": "function_call", "call_id": "c1", "name": "remember", "arguments": '{"text": "Kayaks"}'}
    memory.add(user_id="u1", session_id="t0", messages=[call])
    say(memory, "Hello")
    old = memory.remember(user_id="u1", text="Kayaks")
    new = memory.remember(user_id="u1", text="Owns a canoe", replaces=old.id)
    memory.remember(user_id="u1", text="Owns a punt", session_id="t1")
    memory.remember(user_id="u1", text="Owns a dinghy", session_id="unsaved")
    assert memory.forget(user_id="u1", fact_id=new.id).facts == (old.id, new.id)
    memory.forget(user_id="u1", session_id="unsaved")
    memory.forget(user_id="u1", session_id="t1", keep_facts=True)
    assert [(fact.text, fact.source) for fact in memory.facts(user_id="u1")] == [("Owns a punt", "application")]
    memory.forget(user_id="u1", session_id="t1")
    assert not re.search(b"kayak|canoe|punt|dinghy", on_disk(memory.path))
    with Archive(memory.path) as archive:
        assert archive.check().ok


def test_the_profile_is_what_always_matters_most_important_first(memory):
    assert str(memory.profile(user_id="u1")) == ""
    say(memory, "I'm allergic to peanuts.")
    say(memory, "Please always answer in French.", session_id="t2")
    say(memory, "I like jazz.", session_id="t2")
    say(memory, "I have diabetes.", agent_id="clinic", visibility="agent")
    memory.remember(user_id="u1", text="Is on the Gold plan")
    memory.remember(user_id="u1", text="Bought a kettle", standing=False)

    def profile(**options):
        return [item.text.split()[-1] for item in memory.profile(user_id="u1", **options).items]

    assert profile() == ["peanuts", "French", "plan"]
    assert profile(session_id="t2") == ["peanuts", "plan"]
    assert profile(history=[{"role": "user", "content": "I'm allergic to peanuts."}]) == ["French", "plan"]
    assert profile(token_budget=90) == ["peanuts"]
    assert profile(token_budget=0) == []
    recall = memory.search(user_id="u1", query="Order me the satay", standing=True)
    assert ("peanuts" in str(recall), recall.tokens) == (True, tokens(str(recall)))


def test_an_id_and_a_replacement_outlast_a_reader_that_cuts_the_words_otherwise(memory, monkeypatch):
    (old,) = say(memory, "I live in Leeds these days.").facts
    new = memory.remember(user_id="u1", text="Has settled in Bergen", replaces=old.id)
    memory.close()
    shutil.rmtree(memory.path / "derived")
    monkeypatch.setattr(index, "read", lambda message, _: Reading([interpret(message, "live in Leeds", "fact")], []))
    recut, _ = memory.facts(user_id="u1", superseded=True)
    assert (recut.id != old.id, recut.superseded_by) == (True, new.id)
    assert "Superseded: live in Leeds" in str(memory.trace(user_id="u1", target=old.id))
    assert memory.forget(user_id="u1", fact_id=old.id).facts == (recut.id,)
