"""Where one piece of work ends and the next begins."""

import pytest

from sessionmem.derive.dialogue.episodes import opens_episode

REQUEST = "the csv export drops the header row"
DONE = "Fixed: the export writes the header row again. The tests pass."
OPTIONS = "Two options:\n\n1. Stream the rows.\n2. Buffer the whole file."
LONG = "The writer opens a file for each chunk. " * 200


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("upgrade the postgres driver to version 3", DONE),
        ("also, rename the export button", DONE),
        ("ahora cambia el logo", DONE),
        ("unrelated: dark mode looks off", OPTIONS),
        ("upgrade the postgres driver to version 3", f"{DONE} {LONG}"),
    ],
)
def test_new_work_opens_an_episode(message, reply):
    assert opens_episode(message, request=REQUEST, reply=reply)


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("thanks", DONE),
        ("commit and push", DONE),
        ("still broken on windows laptops", DONE),
        ("revert that", DONE),
        ("is the header row quoted in the export", DONE),
        ("now do 2", OPTIONS),
        ("memory is tight on those machines", OPTIONS),
        ("memory is tight on those machines", f"Done. {LONG}\n\n{OPTIONS}"),
        ("semicolons, our customers are german", "Which delimiter do you want?"),
        ("the database password lives in vault", ""),
        ("", DONE),
    ],
)
def test_an_answer_or_a_follow_up_does_not(message, reply):
    assert not opens_episode(message, request=REQUEST, reply=reply)
