"""A preference pair sets a failed attempt against the one that works from the same state."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sessionmem.answers.export import amending
from sessionmem.text import patches
from tests.support.examples import on
from tests.support.reflecting import FAILED, ingest, struggle

CHECK = "pytest tests/test_invoice.py"
REQUEST = "The invoice export crashes when the currency is missing. Fix it."


@pytest.fixture
def export(archive, tmp_path):
    """The prompt, and the rejected and the preferred calls, of each pair; and the reasons for what was left out."""

    def run(session):
        left_out = ingest(archive, session).export("preference", tmp_path / "out", validation=0).left_out
        lines = b"".join(path.read_bytes() for path in (tmp_path / "out").glob("*.jsonl")).splitlines()
        return list(map(parts, map(json.loads, lines))), left_out

    return run


def parts(pair):
    sides = (pair[name][0]["tool_calls"] for name in ("non_preferred_output", "preferred_output"))
    calls = ([next(iter(json.loads(call["function"]["arguments"]).values())) for call in side] for side in sides)
    return [message.get("content") for message in pair["input"]["messages"]], *calls


def update(path, body):
    return patches.write([patches.FilePatch("update", path, f"@@\n{body}")])


def failing(added="rate = retry(lookup)", seen=""):
    session = on(1).user(REQUEST).command("rg DEFAULT", seen).patch("invoice.py", added, "rate = lookup()")
    return session.command(CHECK, FAILED.format("invoice"), 1)


def passing(session):
    return session.command(CHECK, "1 passed in 0.1s").assistant("Fixed.")


def test_the_working_attempt_starts_where_the_failed_one_did(export):
    [(prompt, rejected, preferred)], _ = export(struggle(on(1)))
    assert prompt[0] == REQUEST and "retry" not in str(prompt)
    assert rejected == [update("invoice.py", "-rate = lookup()\n+rate = retry(lookup)")]
    assert preferred == [update("invoice.py", "-rate = lookup()\n+rate = lookup(default='EUR')")]


def test_what_was_taken_back_is_not_in_the_working_attempt(export):
    session = failing(seen="rates.py:3:DEFAULT = None").command("git checkout -- invoice.py")
    session.patch("rates.py", "DEFAULT = 'EUR'", "DEFAULT = None")
    [(_, rejected, preferred)], _ = export(passing(session))
    assert "retry" in rejected[0] and preferred == [update("rates.py", "-DEFAULT = None\n+DEFAULT = 'EUR'")]


def test_an_approach_that_the_user_asked_for_is_not_held_against_their_words(export):
    session = on(1).user(REQUEST).command("cat invoice.py", "rate = lookup()")
    session.command(CHECK, FAILED.format("invoice"), 1).assistant("The lookup raises.")
    session.user("cant you just retry it").patch("invoice.py", "rate = retry(lookup)", "rate = lookup()")
    session.command(CHECK, FAILED.format("invoice"), 1).assistant("Retrying didn't help. I could default to euros.")
    session.user("yes do that").patch("invoice.py", "rate = lookup(default='EUR')", "rate = retry(lookup)")
    [(prompt, rejected, _)], _ = export(passing(session))
    assert prompt[0] == REQUEST and "retry" not in str(prompt) and "retry" in rejected[0]


def test_a_wrong_command_against_the_same_put_right(export):
    session = on(1).user(REQUEST).command("ruff check --strict src", "error: unexpected argument '--strict' found", 2)
    session.commentary("There is no such flag.").command("ruff check src", "All checks passed!")
    assert export(session)[0] == [([REQUEST], ["ruff check --strict src"], ["ruff check src"])]


def test_a_patch_that_did_not_apply_has_the_file_in_its_prompt(export):
    session = on(1).user(REQUEST).patch("invoice.py", "rate = euros()", "rate = find()", ok=False)
    session.command("cat invoice.py", "rate = lookup()").patch("invoice.py", "rate = euros()", "rate = lookup()")
    [(prompt, rejected, preferred)], _ = export(passing(session))
    assert prompt == [REQUEST, None, "rate = lookup()"] and "find()" in rejected[0] and "lookup()" in preferred[0]


def test_a_call_that_was_cancelled_with_the_failed_one_is_not_in_the_prompt(export):
    session = wrong_flag().command("cat ruff.toml", "Sibling tool call errored")
    [(prompt, _, _)], _ = export(session.command("ruff check src", "All checks passed!"))
    assert prompt == [REQUEST]


def wrong_flag(request=REQUEST):
    return on(1).user(request).command("ruff check --strict src", "error: unexpected argument '--strict' found", 2)


def weakened():
    session = (
        on(1).user(REQUEST).patch("tests/test_invoice.py", "assert total == 3").command(CHECK, FAILED.format("x"), 1)
    )
    return passing(session.patch("tests/test_invoice.py", "assert total", "assert total == 3"))


def hindsight():
    session = failing().command("cat rates.py", "DEFAULT = None").patch("rates.py", "DEFAULT = 'EUR'", "DEFAULT = None")
    return passing(session.patch("invoice.py", "rate = lookup(DEFAULT)", "rate = retry(lookup)"))


@pytest.mark.parametrize(
    ("session", "reason"),
    [
        (passing(failing().patch("invoice.py", "import retry", "import os")), "only adds to the failed one"),
        (passing(failing().command("sed -i 's/retry(lookup)/euros()/' invoice.py")), "by other means than a patch"),
        (weakened(), "only the failing test was changed"),
        (hindsight(), "what nothing before the failure shows"),
        (
            passing(
                failing()
                .command("cat rates.py", "def in_euros(): ...")
                .patch("invoice.py", "rate = in_euros()", "rate = retry(lookup)")
            ),
            "what nothing before the failure shows",
        ),
        (
            wrong_flag("Run ruff check --strict src").command("ruff check src", "All checks passed!"),
            "for the failed call",
        ),
        (failing().command(f"{CHECK} -k other", "1 passed in 0.1s"), "shows no mistake in the call"),
        (wrong_flag().command("ruff format docs", "1 file left unchanged"), "was not put right"),
        (
            wrong_flag().command("pip install -U ruff", "ok").command("ruff check src", "All checks passed!"),
            "not put right",
        ),
    ],
)
def test_no_pair_is_made_of(export, session, reason):
    pairs, left_out = export(session)
    assert pairs == [] and any(why.endswith(reason) for why in left_out), left_out


def test_no_story_prefers_a_side_that_holds_the_mistake(stories, tmp_path):
    assert stories.export("preference", tmp_path, validation=0).selected >= 5
    for line in (tmp_path / "train.jsonl").read_bytes().splitlines():
        _, *sides = parts(json.loads(line))
        rejected, preferred = ("\n".join(side).replace(patches.END, "") for side in sides)
        assert not (preferred.startswith(rejected) or rejected.startswith(preferred))
        assert any(line not in preferred for line in re.findall(r"(?m)^\+(.+)", rejected))


def applied(lines, patch):
    """The lines after a patch of one file. A line is there only once, so each hunk has one place."""
    for file in patches.parse(patch):
        for hunk in file.body.split("@@\n")[1:]:
            old, new = ([line[1:] for line in hunk.splitlines() if line[0] in signs] for signs in (" -", " +"))
            place = lines.index(old[0])
            assert lines[place : place + len(old)] == old
            lines = [*lines[:place], *new, *lines[place + len(old) :]]
    return lines


CHANGES = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=3)


@given(CHANGES, CHANGES)
@example([(4, 1, 1)], [(4, 1, 1)])
def test_amended_patches_give_the_same_file(first, later):
    start = lines = [f"line {number}" for number in range(24)]
    written = []
    for number, (place, removed, added) in enumerate([*first, *later]):
        changed = [*lines[:place], *(f"new {number}.{n}" for n in range(added)), *lines[place + removed :]]
        written.append(patches.write([patches.update("a.py", [("\n".join(lines), "\n".join(changed))])]))
        lines = changed
    with suppress(amending.TangledError):
        for patch in amending.amended(written[: len(first)], written[len(first) :]):
            start = applied(start, patch)
        assert start == lines


def test_a_file_that_is_written_anew_or_deleted_leaves_nothing_of_the_first_try():
    add, again = (patches.write([patches.addition("a.py", text)]) for text in ("wrong()", "right()"))
    assert amending.amended([add], [again]) == ["", again]
    assert amending.amended([add], [update("a.py", "-wrong()\n+right()")]) == [again, ""]
    assert amending.amended([add], [patches.write([patches.FilePatch("delete", "a.py")])]) == ["", ""]
