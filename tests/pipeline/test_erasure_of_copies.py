"""What was forgotten stays out of forks, subagents and side files, in whatever order they come."""

import copy
import json

import msgspec
import pytest

from sessionmem.pipeline import erasure
from tests.support.archives import FIXTURES, assert_gone, chat, exported, texts
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

WORDS = ("zebraplan", "okapiout", "quaggacmd")


def codex(folder):
    first = Rollout().user("The zebraplan").command("quaggacmd", "okapiout")
    second = first.fork().user("Second.")
    third = second.fork().user("Third.").compact(history=["The zebraplan", "Third."])
    return [(one.id, one.write(folder)) for one in (first, second, third)]


def claude(folder, marked=True):
    def fork(parent):
        child = Transcript()
        for record in copy.deepcopy(parent.records):
            origin = {"forkedFrom": {"sessionId": parent.id, "messageUuid": record["uuid"]}} if marked else {}
            child.records.append(record | {"sessionId": child.id} | origin)
        child.tip = parent.tip
        return child

    first = Transcript().user("The zebraplan").bash("quaggacmd", "okapiout")
    second = fork(first).user("Second.")
    return [(one.id, one.write(folder)) for one in (first, second, fork(second).user("Third."))]


def claude_unmarked(folder):
    return claude(folder, marked=False)


def chatgpt(folder):
    folder.mkdir()
    said, found = ["The zebraplan", "quaggacmd", "okapiout", "Done."], []
    for parent, name in ((None, "First"), ("First", "Second"), ("Second", "Third")):
        said += [f"{name}.", "Yes."] if parent else []
        conversation = chat(name, *said)
        messages = [node["message"] for node in conversation["mapping"].values()]
        messages[1]["recipient"], messages[2]["author"] = "python", {"role": "tool", "name": "python"}
        messages[-2]["metadata"] = {"branching_from_conversation_id": parent}
        (folder / f"{name}.json").write_text(json.dumps([conversation]))
        found.append((name, folder / f"{name}.json"))
    return found


@pytest.mark.parametrize("write", [codex, claude, claude_unmarked, chatgpt])
@pytest.mark.parametrize("order", ["0 forget 1 2", "0 forget 2", "0 2 forget 1"])
def test_a_session_stays_out_of_a_fork_of_a_fork(archive, tmp_path, write, order):
    sessions = write(tmp_path / "in")
    for step in order.split():
        if step == "forget":
            archive.forget(session=sessions[0][0])
        else:
            assert archive.ingest([sessions[int(step)][1]], embed=False).problems == []
    assert "Third." in texts(archive, sessions[2][0], inherited=False)
    assert_gone(archive, *WORDS)


@pytest.mark.parametrize("write", [codex, claude, chatgpt])
def test_an_event_stays_out_of_a_fork_of_a_fork(archive, tmp_path, write):
    (first, path), _, (third, later) = write(tmp_path / "in")
    archive.ingest([path], embed=False)
    archive.forget(event=archive.show(first).events[1].ref)
    archive.ingest([later], embed=False)
    assert texts(archive, third, kind="user") == ["The zebraplan", "Second.", "Third."]
    assert_gone(archive, "okapiout", "quaggacmd")


def test_a_tombstone_without_ids_keeps_a_real_fork_of_a_fork_out(archive, monkeypatch):
    """That is how the first release wrote them."""
    rewrite, folder = erasure._rewrite, FIXTURES / "codex" / "0.130.0" / "fork"

    def without_ids(workspace, filtering, erasures, *rest, **options):
        plain = [(name, msgspec.structs.replace(one, ids=frozenset())) for name, one in erasures]
        rewrite(workspace, filtering, plain, *rest, **options)

    monkeypatch.setattr(erasure, "_rewrite", without_ids)
    first, *forks = sorted(folder.glob("rollout*"))
    archive.ingest([first], embed=False)
    said = texts(archive, first.stem[-36:], kind="user")
    archive.forget(session=first.stem[-36:])
    for fork in reversed(forks):
        archive.ingest([fork], embed=False)
    assert len(archive.sessions().sessions) == len(forks) > 1
    assert_gone(archive, *said)


def test_the_forks_of_others_lose_nothing(archive, tmp_path):
    gone, trimmed, other = (Rollout().user("Run the tests.").user(f"Number {n}.") for n in range(3))
    archive.ingest([one.write(tmp_path / "in") for one in (gone, trimmed, other)], embed=False)
    archive.forget(session=gone.id)
    archive.forget(event=archive.show(trimmed.id).events[1].ref)
    forks = [trimmed.fork().user("On."), other.fork().user("On.")]
    paths = [fork.write(tmp_path / "in") for fork in forks]
    archive.ingest(paths, embed=False)
    assert len(texts(archive, forks[0].id)) == 2
    assert exported(archive, tmp_path / "out")[paths[1].name] == forks[1].data


def test_a_later_subagent_of_a_later_subagent_stays_out(archive, tmp_path):
    def sent_by(parent):
        return Rollout(source={"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}).user("Find the okapi.")

    root = Rollout().user("Look.")
    archive.ingest([root.write(tmp_path / "in")], embed=False)
    archive.forget(session=root.id)
    for rollout in (child := sent_by(root), sent_by(child)):
        archive.ingest([rollout.write(tmp_path / "in")], embed=False)
    assert_gone(archive, "okapi")


@pytest.mark.parametrize("what", ["event", "session"])
def test_a_side_file_goes_with_its_event_or_subagent(archive, tmp_path, what):
    def spilling(transcript, name):
        (side := tmp_path / "in" / main.id / "tool-results" / f"{name}.txt").parent.mkdir(parents=True, exist_ok=True)
        side.write_text(f"start\n{name} all over\n")
        return transcript.bash("cat big", f"<persisted-output>\nFull output saved to: {side}\n</persisted-output>")

    main = Transcript().user("Look.")
    spilling(main, "gecko").write(tmp_path / "in")
    agent = spilling(Transcript(main.id, isSidechain=True, agentId="a" * 17).user("Read it."), "tapir")
    agent.write(tmp_path / "in" / main.id / "subagents", "agent-a.jsonl")
    archive.ingest([tmp_path / "in"], embed=False)
    event = archive.show(f"agent-{'a' * 17}").events[-1]
    assert "tapir all over" in event.text
    archive.forget(**{what: event.ref if what == "event" else event.session})
    archive.ingest([tmp_path / "in"], embed=False)
    assert "gecko all over" in texts(archive, main.id)[-1]
    assert_gone(archive, "tapir all over")
