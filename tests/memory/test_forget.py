import pytest

from sessionmem import Archive, Memory, NotFoundError, UsageError
from tests.support.applications import on_disk, recalled, say, stated
from tests.support.archives import contents


def test_a_fact_goes_with_its_words_its_echoes_and_its_history(memory):
    say(memory, "I live in Lisbon and I like jazz.", "Lisbon is lovely. Try the club on Friday.")
    (fact,) = say(memory, "I moved to Porto.", "Enjoy Porto!", session_id="t2").facts
    say(memory, "Any tips?", "Since you live in Porto, walk by the river. Bring a coat.", session_id="t3")
    say(memory, "I live in Braga.", user_id="u2")
    assert b"porto" in on_disk(memory.path)

    erased = memory.forget(user_id="u1", fact_id=fact.id)

    assert (len(erased.facts), erased.events + erased.redacted, erased.sessions) == (2, 5, ())
    disk = on_disk(memory.path)
    assert (b"porto" in disk, b"lisbon" in disk) == (False, False)
    assert stated(memory) == ["I like jazz"]
    assert "Bring a coat" in recalled(memory, "coat")
    assert stated(memory, user_id="u2") == ["I live in Braga"]
    assert say(memory, "I moved to Porto.").facts[0].text == "I moved to Porto"


def test_erasing_in_one_scope_leaves_what_a_rebuild_gives(memory):
    for user in ("u1", "u2"):
        say(memory, "I like tea.", "Noted.", user_id=user)
        say(memory, f"I own {user} kayaks.", "Noted.", user_id=user, session_id="t2")
    memory.forget(user_id="u1", session_id="t2")

    def everyones():
        scopes = [Archive(memory.path, tenant=memory.tenant, user=user) for user in ("u1", "u2")]
        return [contents(scoped) for scoped in scopes]

    erased = everyones()
    assert [len(sessions) for sessions in erased] == [1, 2]
    assert b"u1 kayaks" not in on_disk(memory.path)
    with Archive(memory.path) as archive:
        assert (archive.check().ok, archive.check().repaired) == (True, [])
        archive.rebuild()
    assert everyones() == erased


def test_a_fact_leaves_a_longer_one_that_begins_alike(memory):
    (fact, _) = say(memory, "I like tea. I own a kayak.").facts
    say(memory, "I like teaching.")
    memory.forget(user_id="u1", fact_id=fact.id)
    assert stated(memory) == ["I own a kayak", "I like teaching"]


def test_a_confirmed_fact_goes_without_every_other_yes(memory):
    say(memory, "Hello", "Are you diabetic?")
    (fact,) = say(memory, "Yes").facts
    say(memory, "Hello again", "Do you prefer tea?")
    say(memory, "Yes")
    memory.forget(user_id="u1", fact_id=fact.id)
    assert b"diabetic" not in on_disk(memory.path)
    assert stated(memory) == ["Yes (asked: Do you prefer tea?)"]


def test_a_private_correction_goes_without_the_shared_value(memory):
    say(memory, "I live in Lisbon.")
    (fact,) = say(memory, "I moved to Porto.", agent_id="a", visibility="agent").facts
    assert memory.forget(user_id="u1", fact_id=fact.id).facts == (fact.id,)
    assert stated(memory, agent_id="a") == ["I live in Lisbon"]


def test_a_conversation_takes_the_facts_that_only_it_stated(memory):
    _, only = say(memory, "I like tea. I own a kayak.", "Splendid.").facts
    say(memory, "I like tea.", session_id="t2")
    say(memory, "I like jazz.", user_id="u2")
    erased = memory.forget(user_id="u1", session_id="t1")
    assert (erased.sessions, erased.events, erased.facts) == (("t1",), 2, (only.id,))
    assert (stated(memory), stated(memory, user_id="u2")) == (["I like tea"], ["I like jazz"])
    assert b"kayak" not in on_disk(memory.path)


def test_kept_facts_outlive_their_conversation_until_they_are_forgotten(memory):
    kayak, jazz = say(memory, "The invoice is overdue. I own a kayak. I like jazz.").facts
    say(memory, "I like haiku.", visibility="session")
    assert memory.forget(user_id="u1", session_id="t1", keep_facts=True).kept == (kayak.id, jazz.id)
    disk = on_disk(memory.path)
    assert (b"overdue" in disk, b"haiku" in disk) == (False, False)
    found = memory.search(user_id="u1", session_id="t1", query="kayak").items[0]
    assert (found.id, found.evidence, found.kept_from) == (kayak.id, (), ("t1",))

    memory.forget(user_id="u1", fact_id=kayak.id)
    assert b"kayak" not in on_disk(memory.path)
    assert memory.forget(user_id="u1", session_id="t1").facts == (jazz.id,)
    say(memory, "I like opera.")
    assert stated(memory) == ["I like opera"]


def test_a_user_goes_entirely(memory):
    say(memory, "I own a kayak.", user_id="wilhelmina", session_id="canoeing", agent_id="a", visibility="agent")
    memory.record("the paddle snapped", "failure", user_id="wilhelmina")
    memory.retrieve("paddle snapped", user_id="wilhelmina")
    say(memory, "I like jazz.")
    erased = memory.forget(user_id="wilhelmina")
    assert (erased.sessions, erased.events, len(erased.facts), erased.experiences) == (("canoeing",), 1, 1, 1)
    disk = on_disk(memory.path)
    assert [word for word in (b"kayak", b"paddle", b"wilhelmina", b"canoeing") if word in disk] == []
    assert (stated(memory), stated(memory, user_id="wilhelmina", agent_id="a")) == (["I like jazz"], [])
    with Archive(memory.path) as archive:
        assert archive.check().ok


def test_a_missing_id_never_widens_a_deletion(memory):
    (fact,) = say(memory, "I like tea.").facts
    for wrong in ({"session_id": None}, {"fact_id": ""}, {"keep_facts": True}, {"session_id": "t1", "fact_id": "f"}):
        with pytest.raises(UsageError):
            memory.forget(user_id="u1", **wrong)
    with pytest.raises(NotFoundError):
        memory.forget(user_id="u2", fact_id=fact.id)
    assert memory.forget(user_id="u2").events == memory.forget(user_id="u1", session_id="t").events == 0
    assert stated(memory) == ["I like tea"]


def test_one_experience_goes(memory):
    shared = memory.record("the paddle snapped", "failure").experience
    own = memory.record("the rudder jammed", "failure", user_id="u1", agent_id="a", visibility="agent").experience
    memory.record("the anchor dragged", "failure")
    assert memory.retrieve("paddle snapped")
    for name, scope in ((shared.id, {"user_id": "u1"}), (own.id, {}), (own.id, {"user_id": "u2"})):
        with pytest.raises(NotFoundError, match="user_id"):
            memory.forget_experience(name, **scope)
    with pytest.raises(UsageError):
        memory.forget_experience(None)
    assert memory.forget_experience(shared.id).experiences == 1
    assert memory.forget_experience(own.id, user_id="u1").experiences == 1
    disk = on_disk(memory.path)
    assert (b"paddle" in disk, b"rudder" in disk, bool(memory.retrieve("anchor dragged"))) == (False, False, True)


def test_a_tenant_lists_its_users_and_goes_only_by_name(memory):
    assert memory.users() == []
    say(memory, "I own a kayak.", user_id="talker")
    memory.remember(user_id="noted", text="Owns a canoe")
    memory.record("the paddle snapped", user_id="learner")
    memory.record("the rudder jammed")
    say(memory, "Hello", user_id="leaver")
    memory.forget(user_id="leaver", session_id="t1")
    with Memory(memory.path) as other:
        say(other, "I like jazz.", user_id="talker")
        assert (memory.users(), other.users()) == (["learner", "noted", "talker"], ["talker"])
        for caller, name in ((memory, None), (memory, "default"), (other, "acme"), (other, "default")):
            with pytest.raises(UsageError):
                caller.forget_tenant(name)
        erased = memory.forget_tenant("acme")
        assert (erased.users, erased.events, len(erased.facts), erased.experiences) == (
            ("learner", "noted", "talker"),
            1,
            2,
            2,
        )
        assert (memory.users(), stated(other, user_id="talker")) == ([], ["I like jazz"])
    disk = on_disk(memory.path)
    assert [word for word in (b"kayak", b"canoe", b"paddle", b"rudder", b"acme", b"learner") if word in disk] == []
    assert say(memory, "I like tea.").facts
    with Archive(memory.path) as archive:
        assert archive.check().ok
