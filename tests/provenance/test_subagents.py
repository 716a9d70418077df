"""A subagent's edits and checks carry out and prove the decisions of the session that sent it."""

from datetime import timedelta

import pytest

from tests.support.archives import everything
from tests.support.transcripts import Transcript

QUESTION = "why does the ledger export stream its rows"
EDIT = {
    "file_path": "/home/dev/app/ledger/export.py",
    "old_string": "list(query)",
    "new_string": "stream_quokka(query)",
}


@pytest.fixture
def files(tmp_path):
    parent = Transcript().user("Exports time out on big ledgers. Fix it.")
    parent.assistant(
        "I'll stream the ledger rows instead of loading them all, because the list does not fit in memory."
    )
    parent.use("Agent", {"description": "Export", "prompt": "Change the export and run its tests."})
    child = Transcript(parent.id, isSidechain=True, agentId="a" * 17)
    child.clock = parent.clock
    child.user("Change the export and run its tests.").use("Edit", EDIT).result("Updated.")
    child.bash("pytest tests/test_export.py", "3 passed in 0.2s")
    parent.clock += timedelta(minutes=1)
    parent.result("Done.").bash("git commit -am Stream", "[main 1a2b3c4] Stream\n 1 file changed")
    parent.assistant("The ledger export now streams its rows. The tests pass.")
    folder = tmp_path / "in"
    return parent.write(folder), child.write(folder / parent.id / "subagents", f"agent-{'a' * 17}.jsonl")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_parents_decision_is_verified_whichever_came_first(archive, files, tmp_path, order):
    for place in order:
        alone = tmp_path / str(place) / files[place].name
        alone.parent.mkdir()
        alone.write_bytes(files[place].read_bytes())
        archive.ingest([alone], embed=False)
    decision = archive.trace(QUESTION, session=files[0].stem).decision
    assert (decision.state, decision.standing, decision.files) == ("verified", "current", ("ledger/export.py",))
    assert (decision.commits, decision.checks[0].session) == (("1a2b3c4",), f"agent-{'a' * 17}")
    assert [claim.state for claim in archive.entities(kind="claim").entities] == ["backed"]
    assert [check.count for check in archive.entities(kind="check").entities] == [1]


def test_rejecting_the_subagents_check_reaches_the_parent(archive, files):
    archive.ingest(files, embed=False)
    decision = archive.trace(QUESTION, session=files[0].stem).decision
    archive.correct(decision.checks[0].ref, kind="check", judgement="rejected")
    assert archive.trace(decision.id).decision.state == "applied"


def test_forgetting_the_subagent_leaves_nothing_of_it_in_the_parent(archive, files):
    archive.ingest(files, embed=False)
    archive.forget(session=f"agent-{'a' * 17}")
    assert not archive.trace(QUESTION).decision.files
    assert b"quokka" not in everything(archive.path)


@pytest.mark.parametrize(
    ("command", "output", "state"),
    [("git commit -am Stream", "[main 1a2b3c4] Stream", "committed"), ("git checkout .", "", "reverted")],
)
def test_a_subagent_can_commit_or_discard_its_parents_edit(archive, tmp_path, command, output, state):
    parent = Transcript().user("Exports time out on big ledgers. Fix it.").use("Edit", EDIT).result("Updated.")
    parent.bash("pytest", "1 failed in 0.2s").use("Agent", {"description": "Finish", "prompt": "Finish the work."})
    child = Transcript(parent.id, isSidechain=True, agentId="a" * 17)
    child.clock = parent.clock
    child.user("Finish the work.").bash(command, output).bash("pytest", "1 passed in 0.2s")
    parent.clock += timedelta(minutes=1)
    parent.result("Done.").assistant("It is finished.")
    folder = tmp_path / "in"
    archive.ingest([parent.write(folder), child.write(folder / "subagents", f"agent-{'a' * 17}.jsonl")], embed=False)
    assert [file.state for file in archive.entities(kind="file").entities] == [state]
