import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.derive.facts import Message, extract, resolve
from sessionmem.model import Source, StoredEvent

TUNING = Path(__file__).parents[3] / "fixtures" / "facts" / "tuning.jsonl"
CASES = [json.loads(line) for line in TUNING.read_text(encoding="utf-8").splitlines()]


def statements(*messages):
    """A message that starts with "> " is the assistant's."""
    turns, found = [], []
    for number, text in enumerate(messages):
        kind, text = ("assistant", text[2:]) if text.startswith("> ") else ("user", text)
        turn = Message(StoredEvent(ref=f"r{number}", session="s", kind=kind, time=None, text=text, source=Source("")))
        found += extract(turn, turns)
        turns.append(turn)
    return found


def current(*messages):
    return [belief.latest.text for belief in resolve(statements(*messages)) if not belief.successor]


def test_the_tuning_set_gives_no_wrong_fact_and_nearly_all_right_ones():
    missed = []
    for case in CASES:
        texts = [said.text for said in statements(f"> {case.get('assistant', '')}", case["user"])]
        assert [text for text in texts if not any(label in text for label in case["facts"])] == []
        missed += [label for label in case["facts"] if not any(label in text for text in texts)]
    assert len(missed) <= 2, missed


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("I live in Oslo", "fact"),
        ("I prefer aisle seats", "preference"),
        ("I can't stand jazz", "preference"),
        ("I'm allergic to bees", "constraint"),
        ("Never book red-eye flights", "constraint"),
    ],
)
def test_kinds(text, kind):
    assert [(said.text, said.claim.kind) for said in statements(f"{text}.")] == [(text, kind)]


@pytest.mark.parametrize(
    "messages",
    [
        ["> I live in Oslo and I prefer tea."],
        ["> You prefer tea, right?", "No."],
        ["> You prefer tea, right?", "Yes, but not always."],
        ["> Do you prefer tea or coffee?", "Yes"],
        ["Look:\n```\nI live in Oslo\n```"],
        ["Look:\n> I live in Oslo"],
        ["He wrote 'I live in Oslo.' on the form"],
        ["If I move, I prefer Oslo."],
        ["I don't think I like jazz."],
        ["Do you know if I live in Oslo?"],
        ["My password is Hunter22"],
    ],
)
def test_no_fact(messages):
    assert statements(*messages) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Lisbon", "I moved to Porto"),
        ("My name is Dana", "Call me Dee"),
        ("I prefer email", "I prefer phone calls"),
        ("I prefer to be contacted by email", "Please contact me by SMS"),
        ("I prefer window seats", "I prefer aisle seats"),
        ("Always answer in French", "Answer in German"),
        ("I love coffee", "I don't like coffee anymore"),
        ("I hate olives", "I love olives"),
        ("I work at Initech", "I no longer work at Initech"),
        ("I work at Initech", "I work for Globex now"),
        ("I use Vim", "I switched from Vim to Helix"),
        ("I use npm", "I use pnpm instead of npm"),
        ("I have a motorbike", "I sold my motorbike"),
        ("My favourite color is blue", "My favorite colour is green"),
        ("I'm vegan", "I'm not vegan anymore"),
        ("I'm vegetarian", "I'm vegan now"),
        ("My budget is $500", "My budget is $800"),
        ("I'm allergic to cats", "I'm not allergic to cats"),
        ("My sister lives in Madrid", "My sister lives in Rome"),
    ],
)
def test_a_correction_supersedes(old, new):
    assert current(old) == [old]
    assert current(old, new) == [new]


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("I prefer blue", "Actually, I prefer green.", "I prefer green"),
        ("I prefer small hotels", "I changed my mind. I prefer big hotels.", "I prefer big hotels"),
        ("I live in Lisbon", "Sorry, I meant Porto.", "I live in Porto"),
        ("My budget is $500", "Actually, make that $800", "My budget is $800"),
    ],
)
def test_a_change_of_mind_supersedes(old, new, left):
    assert current(old, new) == [left]


@pytest.mark.parametrize(
    "both",
    [
        ("I'm allergic to peanuts", "I'm actually allergic to shellfish"),
        ("I love jazz", "I love hiking"),
        ("I prefer email for invoices", "I prefer phone calls for emergencies"),
        ("I live in Lisbon", "My sister lives in Madrid"),
        ("I love Lisbon", "I live in Porto, not Lisbon"),
        ("I prefer dark mode", "I actually prefer coffee"),
        ("I love tea", "I don't like green tea"),
        ("I prefer phone calls", "Never call me before 10am"),
        ("My dog is a beagle", "My dog is 3"),
    ],
)
def test_facts_that_do_not_conflict_both_stand(both):
    assert current(*both) == list(both)


def test_repeats_merge_and_an_old_value_can_return():
    beliefs = resolve(statements("I live in Oslo", "I'm based in Oslo", "I live in Rome", "I moved back to Oslo"))
    assert [(len(belief.statements), belief.head.latest.text) for belief in beliefs] == [
        (2, "I moved back to Oslo"),
        (1, "I moved back to Oslo"),
        (1, "I moved back to Oslo"),
    ]


WORDS = [word for case in CASES for word in case["user"].split()]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=14).map(" ".join))
def test_every_quote_is_verbatim(text):
    for said in statements("> What's your name?", f" {text}"):
        assert said.quotes[0][1] in text


def test_what_somebody_claims_is_hearsay():
    assert current("Tom claims, I live in Oslo.") == []
