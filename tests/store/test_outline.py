import pytest

from sessionmem import NotFoundError, UsageError
from sessionmem.model import RECALL_MARK
from sessionmem.pipeline.intake import unarchived
from sessionmem.pipeline.workspace import Workspace
from tests.support.rollouts import Rollout


def test_episodes_follow_the_work_and_segments_the_compactions(archive, tmp_path):
    rollout = Rollout().context("<environment_context>x</environment_context>").user("Fix the date parser.")
    rollout.command("pytest", "1 failed", 1).compact().assistant("Halfway there.").user("ok continue")
    rollout.command("pytest", "3 passed").assistant("Fixed.").user("Write a changelog generator for the releases.")
    archive.ingest([rollout.write(tmp_path / "in")])
    shown = archive.show(rollout.id)
    assert [place.events for place in shown.episodes] == [8, 1]
    assert [place.events for place in shown.segments] == [4, 5]
    assert (shown.session.title, shown.session.events) == ("Fix the date parser.", 9)


def test_a_title_is_cut_by_characters_however_wide_they_are(archive, tmp_path):
    rollout = Rollout().user("修" * 200)
    archive.ingest([rollout.write(tmp_path / "in")])
    assert archive.show(rollout.id).session.title == "修" * 119 + "…"


def test_a_ref_or_an_id_may_be_shortened(archive, tmp_path):
    first, second = Rollout().user("One.").assistant("Two.").user("Three."), Rollout().user("Other.")
    archive.ingest([first.write(tmp_path / "in"), second.write(tmp_path / "in")])
    ref = archive.show(first.id[-8:]).events[0].ref
    shown = archive.show(ref[:6], context=1)
    assert (shown.focus, [event.text for event in shown.events]) == (ref, ["One.", "Two."])
    with pytest.raises(UsageError, match="several sessions"):
        archive.show(first.id[:8])
    with pytest.raises(NotFoundError):
        archive.show("no such thing")


def test_its_own_output_is_marked_as_an_echo(archive, tmp_path):
    rollout = (
        Rollout().user("What does sessionmem search do?").context(f"{RECALL_MARK}>old</sessionmem-recall>", "developer")
    )
    rollout.command("cd x && uv run sessionmem --json search lock").command("grep sessionmem search.py")
    rollout.tool("mcp__sessionmem__trace", {"question": "why"}, "an answer")
    archive.ingest([rollout.write(tmp_path / "in")])
    workspace = Workspace(archive.path)
    assert [event.echo for event in workspace.store.events(rollout.id)] == [False, True, True, False, True]
    workspace.close()


def test_a_preview_of_the_tail_equals_what_ingest_then_adds(archive, tmp_path):
    rollout = Rollout().user("One.")
    archive.ingest([rollout.write(tmp_path / "in")])
    path = rollout.command("make", "done").user("Two.").write(tmp_path / "in")
    workspace = Workspace(archive.path)
    tail = [event.cite() for event in unarchived(workspace, path)]
    workspace.close()
    archive.ingest([path])
    assert tail == archive.show(rollout.id).events[1:]
