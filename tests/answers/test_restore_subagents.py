"""A packet holds what the session's subagents did, up to the moment that is restored."""

from datetime import timedelta

import pytest

from tests.support.restoring import GREEN, RED, section
from tests.support.transcripts import Transcript

CHILD = f"agent-{'a' * 17}"


def edit(name):
    return {"file_path": f"/home/dev/app/{name}", "old_string": "list(query)", "new_string": "stream(query)"}


@pytest.fixture
def files(tmp_path):
    parent = Transcript().user("Exports time out on big ledgers. Fix it.").use("Edit", edit("query.py")).result("Done.")
    parent.bash("pytest | tail", RED).use("Agent", {"description": "Export", "prompt": "Mend the export."})
    child = Transcript(parent.id, isSidechain=True, agentId="a" * 17)
    child.clock = parent.clock + timedelta(minutes=1)
    parent.result("Started in the background.").assistant("The export is still broken, and a subagent is on it.")
    child.user("Mend the export.").use("Edit", edit("export.py")).result("Updated.")
    parent.clock = child.clock + timedelta(minutes=1)
    parent.user("How is it going?")
    child.clock += timedelta(minutes=2)
    child.bash("pytest | tail", GREEN).bash("git commit -am Stream", "[main 1a2b3c4] Stream\n 2 files changed")
    folder = tmp_path / "in"
    return parent.write(folder), child.write(folder / parent.id / "subagents", f"{CHILD}.jsonl")


def test_its_edits_checks_and_commits_count_as_the_sessions(archive, files):
    archive.ingest(files, embed=False)

    packet = archive.restore(files[0].stem)

    assert set(section(packet, "work").splitlines()) == {
        "committed: 1a2b3c4 Stream",
        "changed: query.py; export.py",
        "passed: `pytest | tail`",
    }
    assert not section(packet, "open") and "still broken" not in packet.text
    (check,) = (item for item in packet.items if item.text.startswith("passed"))
    assert check.refs[0] in {event.ref for event in archive.show(CHILD).events}


def test_an_earlier_moment_has_only_what_it_had_done_by_then(archive, files):
    archive.ingest(files, embed=False)

    packet = archive.restore(at=archive.show(files[0].stem).events[-1].ref)

    assert section(packet, "open") == "edited, no check seen since: export.py"
    assert "FAILED, before later edits" in packet.text and "1a2b3c4" not in packet.text


def test_without_its_transcript_nothing_is_called_failing(archive, files, tmp_path):
    alone = tmp_path / files[0].name
    alone.write_bytes(files[0].read_bytes())
    archive.ingest([alone], embed=False)

    assert "FAILED" not in archive.restore(alone.stem).text
