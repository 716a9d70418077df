"""Whatever is recalled comes with the user's later words on its subject, or gives way to them."""

import random
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from sessionmem import Memory
from sessionmem.answers.recall import tokens
from sessionmem.derive.facts import Reading, beliefs
from sessionmem.indexes.memory import entries as index
from sessionmem.memory.page import RULE
from tests.benchmarks.facts import score
from tests.support.applications import on_disk, recalled, say
from tests.support.archives import FIXTURES
from training.facts.exchanges import load

OLD, NEW = "I live in Leeds.", "Finally unpacked, we're in Bergen now!"


@pytest.fixture(autouse=True)
def nothing_is_replaced(monkeypatch):
    """These tests are of corrections that were not understood as such."""
    monkeypatch.setattr(beliefs, "compare", lambda new, rivals, judge: ["related"] * len(rivals))


@pytest.fixture
def moved(memory):
    old = say(memory, OLD, "Leeds is lovely.", time="2026-01-05")
    say(memory, "What time do you close?", session_id="t2", time="2026-02-01")
    say(memory, NEW, session_id="t3", time="2026-03-09")
    return old


def in_order(text, *words):
    return re.search(".*".join(map(re.escape, words)), text, re.DOTALL) is not None


def test_later_words_follow_in_order_and_dated(memory, moved):
    recall = memory.search(user_id="u1", query="Leeds")
    assert in_order(str(recall), RULE, "2026-01-05", "Leeds", "(see later words)", "2026-03-09", "Bergen")
    assert "close" not in str(recall)
    texts = {item.id: item.text for item in recall.items}
    for item in recall.items:
        assert "Leeds" not in item.text or any("Bergen" in texts[name] for name in item.later)


def test_they_come_from_the_conversation_that_is_left_out_too(memory, moved):
    for scope in ({"session_id": "t3"}, {"history": [{"role": "user", "content": NEW}]}):
        assert in_order(recalled(memory, "Leeds", **scope), "Leeds", "Bergen")


def test_in_a_tight_budget_the_old_gives_way(memory, moved):
    shown = set()
    for budget in range(40, 200, 6):
        for find in (
            lambda **size: memory.search(user_id="u1", query="Leeds", **size),
            lambda **size: memory.trace(user_id="u1", target=moved.refs[0], **size),
            lambda **size: memory.trace(user_id="u1", target=moved.facts[0].id, **size),
        ):
            text = str(find(token_budget=budget))
            assert tokens(text) <= budget
            shown.add(("Leeds" in text, "Bergen" in text))
    assert shown == {(False, False), (False, True), (True, True)}


def test_a_trace_has_them(memory, moved):
    for target in (moved.refs[0], moved.refs[1], moved.facts[0].id, "Do I live in Leeds?"):
        text = str(memory.trace(user_id="u1", target=target))
        assert in_order(text, "Leeds", "2026-01-05", "Bergen", "2026-03-09"), target


def test_the_profile_has_them(memory):
    say(memory, "I'm vegan.", time="2026-01-05")
    say(memory, "I have started eating fish again.", session_id="t2", time="2026-03-09")
    assert in_order(str(memory.profile(user_id="u1", session_id="t2")), "vegan", "2026-03-09", "fish")


def test_an_assistants_words_and_an_applications_have_them(memory):
    say(memory, "Where is it going?", "Your delivery address is Alder Row in Leeds.")
    memory.remember(user_id="u2", text="Lives in Leeds")
    for user in ("u1", "u2"):
        say(memory, NEW, user_id=user, session_id="t2")
        assert in_order(recalled(memory, "Leeds", user_id=user), "Leeds", "Bergen")


def test_private_later_words_stay_private(memory):
    say(memory, OLD)
    say(memory, NEW, agent_id="a", visibility="agent")
    assert "Bergen" in recalled(memory, "Leeds", agent_id="a")
    for recall in (
        memory.search(user_id="u1", query="Leeds", agent_id="b"),
        memory.trace(user_id="u1", target="Leeds", agent_id="b"),
    ):
        assert ("Leeds" in str(recall), "Bergen" in repr(recall), "see later" in str(recall)) == (True, False, False)


@pytest.mark.parametrize(
    "said",
    [
        ["Book the table for Tuesday.", "no wait, the day after"],
        ["My number is 07700 900123.", "sorry, 132 at the end"],
        ["table for 4 at the usual place", "what time do you open?", "scrap that, there's 6 of us"],
        ["I live in Leeds. Oh no wait, scrap that, York"],
        ["I live in Leeds.", "Thanks", "We moved to Bergen.", "Thanks", "We have moved again, to Ghent this time"],
    ],
)
def test_the_last_word_comes_with_the_first(memory, said):
    for text in said:
        say(memory, text)
    first = " ".join(said[0].split()[:4]).rstrip(".")
    assert in_order(recalled(memory, first), first, said[-1].split()[-1])


def test_a_rare_word_or_the_next_message_is_enough_without_any_reader(memory, monkeypatch):
    monkeypatch.setattr(index, "read", lambda message, earlier: Reading([], []))
    for text in ("The gate code is 4471.", "Make that 4417", "How is the weather?", "They took the gate out."):
        say(memory, text)
    text = recalled(memory, "4471")
    assert (in_order(text, "4471", "4417", "took the gate out"), "weather" in text.split("4417")[0]) == (True, False)


def test_of_two_things_said_at_one_time_the_one_added_later_is_later(memory):
    say(memory, OLD, session_id="z", time="2026-01-05")
    say(memory, NEW, session_id="a", time="2026-01-05")
    say(memory, "Any news?", session_id="z", time="2026-01-05")
    before = recalled(memory, "Leeds")
    memory.close()
    shutil.rmtree(memory.path / "derived")
    assert in_order(before, "Leeds", "Bergen")
    assert recalled(memory, "Leeds") == before


def test_the_last_change_counts_however_much_was_said_on_the_subject(memory):
    towns = [f"I live in Town{n}." for n in range(60)]
    memory.add(user_id="u1", messages=[{"role": "user", "content": text} for text in towns])
    assert in_order(recalled(memory, "Town7"), "Town7", "Town59")


def test_a_history_that_is_held_answers_as_one_that_is_read_anew(tmp_path, monkeypatch):
    monkeypatch.undo()
    chance = random.Random(0)
    texts = [turn.text for block in load(FIXTURES / "memory/corrections.txt")[:3] for turn in block.turns]
    call = {"type": "function_call", "call_id": "c1", "name": "track", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c1", "output": "the parcel is in Dundee"}
    with Memory(tmp_path / "archive") as held, Memory(tmp_path / "archive") as anew:
        for number, text in enumerate(texts):
            private = {"agent_id": "a", "visibility": "agent"} if number % 5 == 4 else {}
            time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(chance.randrange(number, number + 4))
            say(anew if number % 2 else held, text, session_id=f"t{number % 2}", time=time, **private)
            if number in (8, 12):
                held.add(user_id="u1", session_id="t0", messages=[call if number == 8 else result], time=time)
            anew.close()
            scope = {"user_id": "u1", "agent_id": "ab"[number % 3 == 0]}
            query = f"{chance.choice(texts)} track"
            assert held.search(query=query, **scope).items == anew.search(query=query, **scope).items
        answer = held.search(query="house track", **scope).items
        shutil.rmtree(held.path / "derived" / "memory")
        assert held.search(query="house track", **scope).items == answer != ()


def test_untidy_corrections_that_nothing_was_fitted_to(monkeypatch):
    monkeypatch.undo()
    cases = score(load(FIXTURES / "memory/corrections.txt"), embed=False)
    shares = {figure: sum(counts for counts, _ in found) / len(found) for figure, found in cases.items()}
    assert shares["corrections that leave the old value alone"] <= 0.1
    assert shares["recalled for their question"] >= 0.85


def test_a_kept_fact_keeps_the_words_that_corrected_it(memory, monkeypatch):
    read = index.read
    say(memory, OLD)
    monkeypatch.setattr(index, "read", lambda *given: read(*given)._replace(statements=[]))
    for text in ("Is the invoice overdue?", NEW):
        assert say(memory, text).facts == ()
    memory.forget(user_id="u1", session_id="t1", keep_facts=True)
    assert in_order(recalled(memory, "Leeds"), "Leeds", "Bergen")
    assert b"overdue" not in on_disk(memory.path)


def test_words_that_are_beside_the_point_cast_no_doubt(memory):
    for day, text in enumerate(("I'm allergic to peanuts", "my gym is on Albion St", "nah, teal these days"), 1):
        said = [{"role": "user", "content": text}]
        memory.add(user_id="u", session_id=f"s{day}", messages=said, time=f"2026-01-0{day}T00:00:00Z")
    lines = str(memory.search(user_id="u", query="Am I allergic to anything?")).splitlines()
    assert [line.endswith("]") for line in lines if "peanuts" in line] == [True]
