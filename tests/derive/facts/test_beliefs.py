import msgspec
import pytest
from msgspec.structs import replace

from sessionmem.derive.facts import Beliefs, Statement, interpret, refreshed, resolve
from tests.support.statements import current, message, statements


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Lisbon", "I moved to Porto"),
        ("My name is Dana", "Call me Dee from now on"),
        ("I prefer email", "Actually, I prefer phone calls now"),
        ("I prefer to be contacted by email", "Please contact me by SMS"),
        ("I prefer window seats", "I prefer aisle seats"),
        ("Always answer in French", "Answer in German from now on"),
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
        ("Ship my orders to Oslo", "Ship my orders to Bergen from now on"),
        ("Vivo en Madrid", "Me mudé a Sevilla"),
    ],
)
def test_a_correction_supersedes(old, new):
    assert current(old) == [old]
    assert current(old, new) == current(new) != []


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("I prefer blue", "Actually, I prefer green.", "I prefer green"),
        ("I live in Lisbon", "Sorry, I meant Porto.", "I live in Porto"),
        ("My budget is $500", "Actually, make that $800", "My budget is $800"),
        ("Ship my orders to Oslo", "scrap that, make it Bergen", "Ship my orders to Bergen"),
    ],
)
def test_a_change_of_mind_supersedes(old, new, left):
    assert current(old, new) == [left]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I'm allergic to peanuts", "I'm actually allergic to shellfish"),
        ("I'm allergic to peanuts and sesame", "I'm not allergic to sesame any more"),
        ("I'm allergic to peanuts", "No peanuts, I'm allergic"),
        ("I'm allergic to peanuts", "no peanuts ever"),
        ("I'm vegan", "I'm coeliac"),
        ("I'm vegetarian", "I'm gluten free now"),
        ("I live in Leeds", "I live in a flat"),
        ("I work at Acme", "I work at home"),
        ("I love jazz", "I love hiking"),
        ("I prefer email for invoices", "I prefer phone calls for emergencies"),
        ("I live in Lisbon", "My sister lives in Madrid"),
        ("I live in Leeds", "We moved to Shopify"),
        ("My name is Dana", "Call me Monday please"),
        ("I live in Leeds", "Sorry, I meant Tuesday"),
        ("I love Lisbon", "I live in Porto, not Lisbon"),
        ("I prefer dark mode", "I actually prefer coffee"),
        ("I love tea", "I don't like green tea"),
        ("I prefer phone calls", "Never call me before 10am"),
        ("My dog is a beagle", "My dog is 3"),
    ],
)
def test_a_fact_stands_beside_what_does_not_end_it(old, new):
    assert current(old, new)[:1] == current(old) != []


@pytest.mark.parametrize(
    "before", [["I'm 34. Could you find me a table by the window?"], ["I have 2 kids", "A: A table for 3?"]]
)
def test_an_amendment_of_something_else_changes_no_fact(before):
    assert current(*before, "Make it 4")[:1] == current(*before) != []


def test_repeats_merge_and_an_old_value_can_return():
    beliefs = resolve(statements("I live in Oslo", "I'm based in Oslo", "I live in Rome", "I moved back to Oslo"))
    assert [(len(belief.statements), belief.head.latest.text) for belief in beliefs] == [
        (2, "I moved back to Oslo"),
        (1, "I moved back to Oslo"),
        (1, "I moved back to Oslo"),
    ]


def state(beliefs):
    return [
        (
            [said.text for said in one.statements],
            one.successor and one.successor.id,
            [old.id for old in one.predecessors],
        )
        for one in beliefs
    ]


def test_a_veto_brings_back_what_was_ended_and_any_add_can_be_undone():
    leeds, york, tea, again = statements("I live in Leeds", "I moved to York", "I like tea", "I like tea")
    veto = replace(york, id="f-veto", text="", vetoes=(york.id, "f-unknown"))
    beliefs, before = Beliefs(), []
    for said in (leeds, york, tea, again, again, veto):
        before.append(state(beliefs.all))
        beliefs.add(said)
    assert state(beliefs.all) == state(resolve([leeds, tea, again])) != before[-1]
    assert beliefs.of(york.id) is None
    while before:
        beliefs.pop()
        assert state(beliefs.all) == before.pop()


@pytest.mark.parametrize("author", [{"judged": True}, {"source": "application"}])
def test_an_author_who_saw_the_facts_ends_only_what_it_names(author):
    leeds, tea, york = statements("I live in Leeds", "I like tea", "I moved to York")
    for names in ((), (tea.id,)):
        beliefs = resolve([leeds, tea, replace(york, supersedes=names, **author)])
        assert tuple(belief.id for belief in beliefs if belief.successor) == names


def test_an_extractors_subject_holds_one_value():
    found = [interpret(message(text, text), text, "fact", "Desk") for text in ("by the window", "near the door")]
    assert [belief.successor is None for belief in resolve(found)] == [False, True]


def test_a_statement_stored_by_the_release_can_still_be_corrected():
    claim = {"kind": "fact", "slot": "home", "value": "Lisbon", "single": True}
    note = {"id": "f-1", "claim": claim, "text": "I live in Lisbon", "quotes": [["r", "I live in Lisbon"]]}
    kept = refreshed(msgspec.convert(note | {"session": "s", "time": None}, Statement))
    old, new = resolve([kept, *statements("I moved to Porto")])
    assert (old.id, old.successor) == ("f-1", new)


def test_a_statement_is_compared_with_few_others_however_many_there_are():
    sizes = []
    beliefs = Beliefs(lambda rows: sizes.append(len(rows)) or [[1, 0, 0]] * len(rows))
    (said,) = statements("I like tea")
    for number in range(300):
        beliefs.add(replace(said, id=str(number), text=f"I like tea {number}"))
    assert (len(beliefs.all), max(sizes)) == (300, 4)
