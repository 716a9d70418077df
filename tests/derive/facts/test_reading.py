import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.derive.facts import asked, named, read, remembered
from sessionmem.derive.facts.statements import statement_id
from tests.support.statements import message, statements
from training.facts.exchanges import FOLDER, load


@pytest.mark.parametrize(
    ("text", "kind", "subject", "always"),
    [
        ("I live in Oslo", "fact", "home", False),
        ("I prefer aisle seats", "preference", "travel", False),
        ("I can't stand jazz", "preference", "media", False),
        ("I'm allergic to bees", "constraint", "allergy", True),
        ("im alergic to walnutts", "constraint", "allergy", True),
        ("Ich wohne in Graz", "fact", "home", False),
        ("Soy vegetariana", "constraint", "diet", True),
        ("I’m not vegan anymore", "constraint", "diet", True),
    ],
)
def test_a_plain_statement_is_kept_whole(text, kind, subject, always):
    (said,) = statements(f"{text}.")
    assert (said.text, said.claim.kind, said.claim.slot, said.claim.always) == (text, kind, subject, always)


def test_statements_are_cut_from_what_is_around_them():
    found = statements("Hi! I'm vegan and I live in Ghent, what should I cook tonight?")
    assert [said.text for said in found] == ["I'm vegan", "I live in Ghent"]


@pytest.mark.parametrize(
    ("text", "is_instruction"),
    [("Please always answer in French", True), ("Never book red-eye flights", True), ("I like tea", False)],
)
def test_standing_instructions(text, is_instruction):
    assert [said.claim.is_instruction for said in statements(text)] == [is_instruction]


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        ("Any allergies I should know about?", "Shellfish.", "Shellfish"),
        ("Do you prefer window seats?", "Yes!", "Yes"),
        ("So you're based in Dublin, right?", "That's right.", "That's right"),
        ("You're allergic to latex. Is that correct?", "Correct.", "Correct"),
    ],
)
def test_a_short_answer_comes_with_its_question(question, reply, answer):
    (said,) = statements(f"A: Thanks for waiting. {question}", reply)
    assert (said.text, said.quotes) == (f"{answer} (asked: {question})", (("r1", answer), ("r0", question)))


def test_a_statement_that_answers_nothing_stands_alone():
    assert [said.text for said in statements("A: Done. Anything else?", "I'm vegan")] == ["I'm vegan"]


@pytest.mark.parametrize(
    "messages",
    [
        ["A: I live in Oslo and I prefer tea."],
        ["A: You prefer tea, right?", "No."],
        ["A: You prefer tea, right?", "Yes, but not always."],
        ["A: Do you prefer tea or coffee?", "Yes"],
        ["A: Shall I book it?", "Yes"],
        ["A: You probably live in London.", "What's the weather like?"],
        ["Look:\n```\nI live in Oslo\n```"],
        ["Look:\n> I live in Oslo"],
        ["He wrote 'I live in Oslo.' on the form"],
        ["Translate into German: I live in Munich and I have two cats."],
        ["Tom claims, I live in Oslo."],
        ["If I move, I prefer Oslo."],
        ["I don't think I like jazz."],
        ["Do you know if I live in Oslo?"],
        ["My password is Hunter22"],
        ["My key is [secret]"],
        ["Call me Monday please"],
        ["A: Nora: What did you think of it?", "Gareth: Wow, Nora! That was quick."],
        ["My neighbour is allergic to cats"],
        ["A long paste.\n\n" + "I live in Oslo. " * 300],
        [" \n"],
    ],
)
def test_no_fact(messages):
    assert statements(*messages) == []


def test_what_is_no_fact_is_still_a_clause_with_a_subject():
    text = 'My neighbour is vegan. He said "I live in Oslo".'
    clauses = read(message(text)).clauses
    assert [text[clause.start : clause.end] for clause in clauses] == ["My neighbour is vegan", "He said"]
    assert next(iter(clauses[0].subjects)) == "diet"


def test_a_request_calls_for_subjects():
    assert {"allergy", "diet"} <= set(list(asked("Order me the satay"))[:4])
    assert sum(asked("What is the capital of Mongolia?").values()) < 0.3
    assert asked("") == {}


def test_an_applications_sentence_gets_a_kind_and_a_subject():
    claim = remembered("User is allergic to peanuts")
    assert (claim.kind, claim.slot, claim.always) == ("constraint", "allergy", True)


@pytest.mark.parametrize(
    ("messages", "once", "now"),
    [
        (["I like tea. I live in Oslo, Norway, near the sea."], "I live in Oslo, Norway, near the sea", "Oslo"),
        (["I live in Oslo and work at Acme."], "I work at Acme", "Acme"),
        (["A: Where do you live?", "In Austin."], "Austin (asked: Where do you live?)", "Austin"),
    ],
)
def test_an_id_finds_its_words_however_they_were_cut(messages, once, now):
    found = statements(*messages)
    (said,) = named(statement_id(found[0].ref, once), found, lambda _: messages[-1])
    assert now in said.text
    assert named(statement_id(found[0].ref, "I own a yacht"), found, lambda _: messages[-1]) == []


WORDS = [word for block in load(FOLDER / "b2.txt") for turn in block.turns for word in turn.text.split()]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=14).map(" ".join))
def test_every_quote_is_verbatim(text):
    for said in statements("A: What's your name?", f" {text}"):
        assert said.quotes[0][1] in text
