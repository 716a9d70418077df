import pytest

from sessionmem.text import prose


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It fails. Why?\nSee v1.2 of main.py!", ["It fails.", "Why?", "See v1.2 of main.py!"]),
        ("Use a lock, e.g. flock. Ask Dr. Ito.", ["Use a lock, e.g. flock.", "Ask Dr. Ito."]),
        ("At 9 a.m. sharp. Not 5 p.m. That is late.", ["At 9 a.m. sharp.", "Not 5 p.m.", "That is late."]),
        ("Hmm... maybe not.", ["Hmm... maybe not."]),
        ("直しました。次は？ はい", ["直しました。", "次は？", "はい"]),
        (" \n\n ", []),
    ],
)
def test_a_text_is_split_at_the_ends_of_sentences_and_lines(text, expected):
    assert prose.split(text) == expected


def test_sentences_leave_out_code_and_markup():
    message = "## Plan\n1. Use **WAL**. See [the page](https://example.com/a).\n```\nx = 1. y\n```\n- Done"
    assert prose.sentences(message) == ("Plan", "Use WAL.", "See the page.", "Done")


def test_main_clauses_part_what_holds_from_what_does_not():
    parts = prose.main_clauses("Tests pass, but lint fails; no build.\n```\nok\n```")
    assert [part.strip() for part in parts] == ["Tests pass", "lint fails", "no build."]


@pytest.mark.parametrize(
    ("text", "head"),
    [
        ("One.\n\nTwo\nThree. Four five", "One.\n"),
        ("One. Two\nThree. Four five", "One. Two\n"),
        ("One. Two three. Four five", "One. Two three."),
        ("One two three four fivesix", "One two three four "),
        ("x" * 30, "x" * 22),
    ],
)
def test_a_long_text_is_cut_at_its_strongest_break(text, head):
    assert text[: prose.best_cut(text, 2, 22)] == head
