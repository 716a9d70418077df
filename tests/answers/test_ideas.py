"""The inbox of ideas: what is in it, what closes an idea, and that every command says the same."""

import builtins
import sys

import pytest

from sessionmem.derive.echoes import is_handover
from sessionmem.derive.reader import choices
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.text import prose
from tests.support.chats import Chat, export
from tests.support.reflecting import ingest, on, solve

IDEA = "As a follow-up, we could cache the geocoder responses on disk, so that reruns are faster."
SHOP = {"cwd": "/home/dev/shop", "remote": "https://example.com/dev/shop.git"}


def raising(day=1, idea=IDEA, **meta):
    return solve(on(day, **meta), f"tax{day}", reply=f"The totals are now rounded to whole cents.\n\n{idea}")


def doing(day=5, subject="Cache geocoder responses on disk", path="geocoder.py", session=None, **meta):
    session = (session or on(day, **meta)).user("Speed the import up.")
    session.patch(path, "responses = DiskCache('geocoder')", "responses = {}")
    return session.command(f"git commit -am '{subject}'", f"[main 1234abc] {subject}").assistant("Done.")


def later():
    """A session that begins after any note or mark of this test."""
    return on(1).wait(days=365 * 50)


def inbox(archive, **wanted):
    return [one.idea for one in archive.review(of="idea", **wanted).candidates]


def states(archive):
    """Of the one idea, by the inbox, `entities`, `sql` and the report."""
    [idea], [entity] = inbox(archive, state="any"), archive.entities("idea").entities
    [(stored,)] = archive.sql("SELECT state FROM entities WHERE kind = 'idea'").rows
    assert (entity.id, entity.state) == (idea.id, stored) == (idea.id, idea.state.replace("open", "mentioned"))
    report = archive.report(since="2020-01-01")
    for section in (report.summary.left_open, report.unfinished):
        assert any(idea.text in finding.text for finding in section.findings) == (idea.state == "open")
    return idea.state, idea.closed_by


def test_later_work_closes_an_idea_with_its_evidence(archive):
    assert states(ingest(archive, raising())) == ("open", None)
    assert states(ingest(archive, doing())) == ("done", "work")
    [idea] = inbox(archive, state="done")
    assert inbox(archive) == [] and "git commit" in idea.closing_evidence[0].text
    before = archive.entities("idea")
    archive.rebuild(embed=False)
    assert archive.entities("idea") == before


@pytest.mark.parametrize(
    "work",
    [
        lambda: doing(subject="Retry geocoder responses"),
        lambda: doing(subject="Remove the disk cache of geocoder responses"),
        lambda: doing(subject="Add a TODO to cache geocoder responses on disk"),
        lambda: doing(subject="Test caching geocoder responses on disk", path="tests/test_geocoder.py"),
        lambda: doing(path="docs/plans.md"),
        lambda: doing(day=1, session=on(1).wait(days=-3)),
        lambda: doing(**SHOP),
        lambda: doing().user("Undo that.").command("git reset --hard HEAD~1", "HEAD is now at 0000000 x"),
        lambda: on(5).user("Cache the geocoder responses on disk.").assistant("Cached geocoder responses on disk."),
        lambda: solve(on(5), "fee", "Cache the geocoder responses on disk."),
    ],
)
def test_what_does_not_close_it(archive, work):
    ingest(archive, raising(), work())
    assert [one.state for one in inbox(archive, state="any") if one.text == IDEA] == ["open"]


def test_work_that_a_later_session_reverts_opens_it_again(archive):
    ingest(archive, raising(), doing())
    revert = on(7).user("Take the last commit back.")
    revert.command("git revert --no-edit 1234abc", '[main 9876fed] Revert "Cache geocoder responses on disk"')
    assert states(ingest(archive, revert)) == ("open", None)


def test_repeats_are_one_idea_and_one_after_the_work_shows_it_undone(archive):
    again = "A possible follow-up would be to cache geocoder responses on disk."
    [first] = inbox(ingest(archive, raising(3, again)))
    [idea] = inbox(ingest(archive, raising(1), doing(2)))
    assert (idea.text, idea.count, len(idea.sessions), idea.state) == (IDEA, 2, 2, "open")
    assert archive.review(first.id).candidates[0].id == idea.id
    assert [one.count for one in archive.entities("idea").entities] == [2]


def test_a_mark_outlives_rebuilds_and_other_rules_and_can_be_taken_back(archive, monkeypatch):
    [idea] = inbox(ingest(archive, raising()))
    archive.review(idea.id, mark="dismissed", note="Too early.")
    monkeypatch.setitem(choices.SURE, "idea", 2)  # Now the reader finds no idea at all.
    archive.rebuild(embed=False)
    assert states(archive) == ("dismissed", "user")
    assert archive.review(idea.id).candidates[0].labels.notes[0].text == "Too early."
    assert archive.review(idea.id, mark="open").candidates[0].state == "open"


def test_an_agents_repeat_does_not_bring_a_dismissed_idea_back(archive):
    [idea] = inbox(ingest(archive, raising()))
    archive.review(idea.id, mark="dismissed")
    assert states(ingest(archive, solve(later(), "fee", reply=f"Fees are rounded now.\n\n{IDEA}"))) == (
        "dismissed",
        "user",
    )
    archive.note("Cache the geocoder responses on disk", "idea", project="app")
    assert inbox(archive, state="any")[0].count == 3


def test_reopening_overrules_the_work_so_far(archive):
    [idea] = inbox(ingest(archive, raising(), doing()), state="done")
    archive.review(idea.id, mark="open")
    assert states(archive) == ("open", None)
    assert states(ingest(archive, doing(session=later(), subject="Cache all geocoder responses on disk"))) == (
        "done",
        "work",
    )


def test_a_pinned_idea_is_closed_like_any_and_then_leaves_the_packet(archive):
    session = solve(on(1), "tax")
    pin = ingest(archive, session).note("Cache geocoder responses on disk", "idea", session.id).id
    assert states(archive) == ("open", None) and "geocoder" in archive.restore(session.id).text
    archive.review(pin, mark="done")
    assert states(archive) == ("done", "user") and "geocoder" not in archive.restore(session.id).text
    archive.review(pin, mark="open")
    assert states(ingest(archive, doing(session=later()))) == ("done", "work")
    assert "geocoder" not in archive.restore(session.id).text
    archive.forget(event=pin)
    assert inbox(archive, state="any") == []


def test_what_is_closed_is_not_open_in_the_packet(archive):
    session = raising(idea="Still to do: we could cache the geocoder responses on disk as a follow-up.")
    [idea] = inbox(ingest(archive, session))
    assert [item.section for item in archive.restore(session.id).items if "geocoder" in item.text] == ["open"]
    archive.review(idea.id, mark="dismissed")
    assert "open" not in [item.section for item in archive.restore(session.id).items]


@pytest.fixture
def chat(archive, tmp_path):
    talk = Chat(title="Faster imports").user("Why is my address import slow?")
    talk.assistant(f"Each row calls the geocoder, which takes a second.\n\n{IDEA}")
    (tmp_path / "conversations.json").write_bytes(export(talk))
    archive.ingest([tmp_path / "conversations.json"], embed=False)
    return archive


def test_an_idea_from_chatgpt_is_picked_up_here_and_closed_in_any_project(chat, tmp_path, monkeypatch):
    [idea] = inbox(chat)
    assert (idea.project, idea.topic) == (None, "Faster imports")
    with pytest.raises(UsageError, match="--in"):
        chat.resume(idea.id)
    monkeypatch.chdir(tmp_path)
    started = chat.resume(idea.id, agent="codex")
    assert (started.command[0], started.cwd, started.fresh) == ("codex", str(tmp_path), True)
    assert all(words in started.command[-1] for words in (IDEA, "address import slow", "takes a second"))
    assert states(ingest(chat, doing(**SHOP))) == ("done", "work")


def test_picking_up_gives_the_moment_and_nothing_later(archive, cli):
    session = solve(raising(), "quokka")
    [idea] = inbox(ingest(archive, session))
    prompt = archive.resume(idea.id).command[-1]
    assert is_handover(prompt) and "tax1.py" in prompt and "quokka" not in prompt
    assert prose.length(archive.resume(idea.id, budget=50).command[-1]) < 120
    assert cli("resume", idea.id, "--in", "claude", "--print").out.startswith("claude '<sessionmem-recall")
    pinned = archive.note("Print labels in colour", "idea", project="app").id
    assert "labels in colour" in archive.resume(archive.review(pinned).candidates[0].id).command[-1]


def test_the_inbox_is_by_project_topic_and_age(archive, cli):
    ingest(archive, raising(), raising(2, **SHOP))
    for text in ("Export to Parquet", "Print labels in colour", "Read archives from Parquet too"):
        archive.note(text, "idea", project="app")
    listed = [(one.project[-4:], one.topic == "Parquet") for one in inbox(archive)]
    assert listed == [("/app", True), ("/app", True), ("/app", False), ("/app", False), ("shop", False)]
    assert len(inbox(archive, topic="parquet")) == 2 and len(inbox(archive, until="2026-03-01")) == 1
    out = cli("review", "--of", "idea", "--project", "app").out
    assert "  Parquet\n" in out and "today" in out and "4 ideas" in out


def test_walking_through_the_inbox(archive, cli, monkeypatch):
    for text in ("Export to Parquet", "Print labels in colour", "Sign the releases"):
        archive.note(text, "idea", project="/home/dev/app")
    answers = iter(["a", "p", "d", "v", "x Not now.", "s"])
    monkeypatch.setattr(builtins, "input", lambda _: next(answers))
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    ran = cli("review", "--of", "idea", "--no-pager")
    assert "Done 1, dismissed 1." in ran.out and "no verdict" in ran.err and "--in" in ran.err
    assert sorted(one.state for one in inbox(archive, state="any")) == ["dismissed", "done", "open"]


def test_bad_input(archive):
    [idea] = inbox(ingest(archive, raising()))
    with pytest.raises(NotFoundError, match="--of idea"):
        archive.review([idea.id, "idea-00000000"], mark="done")
    with pytest.raises(UsageError, match="open, done, dismissed"):
        archive.review(idea.id, mark="finished")
    with pytest.raises(UsageError, match="Only an idea"):
        archive.review(idea.evidence[0].ref, mark="done")
    with pytest.raises(UsageError, match="--of idea"):
        archive.review(topic="cache")
    assert states(archive) == ("open", None)
