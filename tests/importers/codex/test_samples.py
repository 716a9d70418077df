"""The facts of fixtures/codex/EXPECTED.md, as the archive gives them."""

import functools
import shutil
from typing import NamedTuple

import pytest

from sessionmem import Archive
from tests.conftest import FIXTURES

CODEX = FIXTURES / "codex"
PROJECT = "/home/dev/project"
FOUR_CHANGES = {f"{PROJECT}/{name}" for name in ("calc.py", "test_calc.py", "old.txt", "notes.txt", "docs/notes.txt")}


class Thread(NamedTuple):
    session: object
    all: list

    def own(self, kind, name=None):
        return [e for e in self.all if e.kind == kind and not e.inherited and name in (None, e.name)]

    def said(self, kind="user", name=None):
        return [event.text for event in self.own(kind, name)]

    def exits(self):
        return [(event.call, event.exit_code) for event in self.own("command")]

    def call(self, start):
        (found,) = (event for event in self.all if event.call.startswith(start))
        return found


def threads(archive):
    """Oldest first, with the events as they are stored."""
    sessions = sorted(archive.sessions().sessions, key=lambda session: session.started)
    return [Thread(session, list(archive._workspace.store.events(session.id))) for session in sessions]


def transcripts(folder):
    files = [path for path in folder.rglob("*.jsonl*") if "before" not in path.relative_to(folder).parts]
    return sorted(files)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The threads of one scenario. Thread ids are unique across scenarios, so one archive holds them all."""
    with Archive(tmp_path_factory.mktemp("samples") / "archive") as archive:
        folders = [folder for folder in CODEX.glob("*/*") if folder.name != "migrate"]
        assert not archive.ingest([path for folder in folders for path in transcripts(folder)], embed=False).problems
        found = threads(archive)

    @functools.cache
    def of(name):
        names = " ".join(path.name for path in transcripts(CODEX / name))
        return [thread for thread in found if thread.session.id in names]

    return of


COMMITS = {
    "0.29.0": "d53dff2",
    "0.47.0": "7c75f4a",
    "0.100.0": "99ca909",
    "0.130.0": "23af0da",
    "0.145.0": "4d86458",
    "0.169.0": "39e5088",
    "0.177.3": "1af5ac7",
}


@pytest.mark.parametrize("version", COMMITS)
class TestBasic:
    def test_session(self, sample, version):
        (thread,) = sample(f"{version}/basic")
        session = thread.session
        assert (session.producer, session.cwd, session.branch, session.parent) == ("codex", PROJECT, "main", None)
        assert session.project == "example.invalid/dev/project"
        assert len(session.commit) == 40 and not session.commit.startswith(COMMITS[version])
        assert "Always run the tests" in thread.said("context", "instructions")[0]

    def test_messages(self, sample, version):
        (thread,) = sample(f"{version}/basic")
        resumed = version != "0.29.0"
        assert thread.said() == ["Fix the add function in calc.py and commit.", "Now show the log."][: 1 + resumed]
        replies = ["I will inspect the code.", "Fixed add() and committed.", "Two commits."]
        assert thread.said("assistant") == replies[: 2 + resumed]
        assert thread.said("reasoning") == ["**Planning** Look at calc.py first."]
        messages = [event for kind in ("user", "assistant", "reasoning") for event in thread.own(kind)]
        assert all(len(event.source.lines) >= 1 + resumed for event in messages)

    def test_commands(self, sample, version):
        (thread,) = sample(f"{version}/basic")
        slow = {"0.29.0": None, "0.47.0": 124}.get(version, 7)
        assert [code for _, code in thread.exits()] == [0, 3, 1, 0, 2, slow, 0] + [0] * (version != "0.29.0")
        assert all(event.ok == (event.exit_code == 0) for event in thread.own("command"))
        assert thread.call("echo boom").output == "boom\n"
        assert thread.call("echo 'Process").output == "Process exited with code 0\nExit code: 0\n"
        assert COMMITS[version] in thread.call("git add").output
        if slow == 7:
            assert thread.call("echo start").output == "start\nend\n"
            assert not thread.own("tool", "write_stdin")

    def test_patches(self, sample, version):
        (thread,) = sample(f"{version}/basic")
        assert [(set(edit.files), edit.ok) for edit in thread.own("edit")] == [
            (FOUR_CHANGES, True),
            ({f"{PROJECT}/calc.py"}, False),
            ({f"{PROJECT}/via_shell.txt"}, True),
        ]
        assert thread.own("edit")[2].call == "*** Begin Patch\n*** Add File: via_shell.txt\n+hello\n*** End Patch"

    def test_tools(self, sample, version):
        (thread,) = sample(f"{version}/basic")
        plan, *mcp = thread.own("tool")
        assert (plan.name, plan.call) == ("plan", "[>] Fix add\n[ ] Commit")
        assert (plan.ok is False) == (version == "0.47.0")
        assert [tool.name for tool in mcp] == [f"mcp__notes__{name}" for name in ("lookup", "explode", "crash")]
        hidden = version in ("0.29.0", "0.47.0", "0.100.0")
        assert [tool.ok for tool in mcp] == ([None, None, False] if hidden else [True, False, False])
        assert mcp[0].output == "note: use UTC"


@pytest.mark.parametrize(
    ("version", "commit", "exits"),
    [
        ("0.145.0", "775eeee", [None, 3, 7, None, None]),
        ("0.169.0", "20c9381", [0, 3, 5, 7, 0, 0]),
        ("0.177.3", "bf99db1", [0, 3, 5, 7, 0, 0]),
    ],
)
def test_code_mode(sample, version, commit, exits):
    (thread,) = sample(f"{version}/code_mode")
    assert [len(thread.own(kind)) for kind in ("user", "assistant", "reasoning")] == [1, 1, 1]
    assert len(thread.own("tool", "script")) == 8
    assert [code for _, code in thread.exits()] == exits
    assert thread.call("echo start").output == "start\nend\n"
    assert "Body of skill db-migrate" in thread.call("sleep 1; cat").output
    assert commit in thread.call("git add").output
    assert sum(commit in event.text for event in thread.all) == 1
    edits = [(set(edit.files), edit.ok) for edit in thread.own("edit")]
    assert edits == [(FOUR_CHANGES, True), ({f"{PROJECT}/calc.py"}, False)]
    inner = [(tool.name, tool.ok) for tool in thread.own("tool") if tool.name != "script"]
    assert inner == [("mcp__notes__lookup", True), ("mcp__notes__explode", False)]


def test_code_mode_in_a_legacy_file(sample):
    (thread,) = sample("0.177.3/code_mode_legacy")
    assert len(thread.said()) == 1
    assert thread.exits() == []  # `exit 5` was built at run time, so only its script shows it.
    assert '"exit " + (2+3)' in thread.own("tool", "script")[0].call
    assert [(edit.files, edit.ok) for edit in thread.own("edit")] == [((f"{PROJECT}/a.txt",), True)]


@pytest.mark.parametrize("version", ["0.100.0", "0.130.0", "0.148.0", "0.177.3"])
def test_skills(sample, version):
    (thread,) = sample(f"{version}/skills")
    assert len(thread.said()) == 1
    assert thread.exits() == [("cat .agents/skills/db-migrate/SKILL.md", 0)]
    (listing,) = thread.said("context", "skills")
    for name in ("release-notes", "db-migrate", "never-used"):
        (line,) = (line for line in listing.splitlines() if line.startswith(f"- {name}:"))
        assert line.endswith(f"(file: {PROJECT}/.agents/skills/{name}/SKILL.md)")
    (body,) = thread.said("context", "skill")
    assert body.startswith("<skill>\n<name>release-notes</name>\n<path>")
    assert "never-used" not in thread.said("context", "instructions")[0]


def assert_inherits(thread, last):
    """Lines 2 to `last` are the parent's, and the rest are the thread's own."""
    assert all(event.inherited == (event.source.lines[0] <= last) for event in thread.all)
    assert any(event.inherited for event in thread.all) == (last > 0)


@pytest.mark.parametrize(
    ("name", "copies"),
    [
        ("0.100.0/fork", (28, 46)),
        ("0.130.0/fork", (26, 40)),
        ("0.145.0/fork", (24, 36)),
        ("0.148.0/fork", (24, 37)),
        ("0.177.3/fork_legacy", (28, 43)),
        ("0.169.0/fork", (0, 0)),
        ("0.177.3/fork", (0, 0)),
    ],
)
def test_forks(sample, name, copies):
    parent, fork, grandchild = sample(name)
    assert parent.said() == [f"Parent question {number}." for number in ("one", "two", "three")]
    assert (parent.exits(), fork.exits()) == ([("echo parent-1", 0)], [("echo fork-1; exit 4", 4)])
    for child, older, last in ((fork, parent, copies[0]), (grandchild, fork, copies[1])):
        assert (child.session.parent, child.session.relation) == (older.session.id, "fork")
        assert len(child.said()) == 1
        assert not any("question three" in event.text for event in child.all)
        assert_inherits(child, last)


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("0.100.0/subagent", 0),
        ("0.130.0/subagent", 19),
        ("0.145.0/subagent", 19),
        ("0.169.0/subagent", None),
        ("0.177.3/subagent", None),
        ("0.177.3/hooks_subagent", None),
    ],
)
def test_subagents(sample, name, copy):
    parent, first, second = sample(name)
    assert (len(parent.said()), len(parent.own("tool", "spawn_agent"))) == (2, 2)
    assert parent.exits() == [("echo parent", 0)]
    assert (first.exits(), second.exits()) == ([("echo child-1; exit 6", 6)], [("echo child-2", 0)])
    for child in (first, second):
        assert (child.session.parent, child.session.relation) == (parent.session.id, "subagent")
        assert (child.said(), len(child.own("context", "task"))) == ([], 1)
    assert_inherits(second, 0)
    if copy is None:
        assert [event.inherited for event in first.all if event.call == "echo parent"] == [True]
        assert not first.own("context", "interrupt")
    else:
        assert_inherits(first, copy)
    assert (parent.said("assistant")[-1] == "(script exhausted)") == name.startswith("0.130.0")


@pytest.mark.parametrize("version", ["0.100.0", "0.130.0", "0.177.3"])
def test_rollback(sample, version):
    (thread,) = sample(f"{version}/rollback")
    users = [(event.text, event.undone) for event in thread.own("user")]
    assert users == [("Keep this.", False), ("Undo this.", True), ("After the undo.", False)]
    assert [event.undone for event in thread.own("assistant")] == [False, True, False]
    assert [(edit.files, edit.ok, edit.undone) for edit in thread.own("edit")] == [
        ((f"{PROJECT}/undone.txt",), True, True)
    ]


def test_a_revert_file_may_come_first_and_lose_its_name(archive, tmp_path):
    first, revert = transcripts(CODEX / "0.177.3/rollback")
    archive.ingest([shutil.copy(revert, tmp_path / "renamed.jsonl")], embed=False)
    archive.ingest([first], embed=False)
    (thread,) = threads(archive)
    users = [(event.text, event.undone) for event in thread.own("user")]
    assert users == [("Keep this.", False), ("Undo this.", True), ("After the undo.", False)]


def test_a_second_revert_that_reaches_further_back_undoes_the_first_reverts_file(archive, tmp_path):
    first, revert = transcripts(CODEX / "0.177.3/rollback")
    header = revert.read_text("utf-8").split("\n")[0].replace("2026-12-25", "2026-12-26")
    again = tmp_path / f"{revert.stem.partition('_')[0]}_01a2ffff-0000-7000-8000-000000000000.jsonl"
    again.write_text(header + "\n", "utf-8")
    archive.ingest([again, first, revert], embed=False)
    (thread,) = threads(archive)
    assert [event.text for event in thread.own("user") if not event.undone] == ["Keep this."]


def test_revert_then_fork(archive):
    archive.ingest([CODEX / "0.177.3/revert_then_fork"], embed=False)
    thread, fork = threads(archive)
    assert [(event.text, event.undone) for event in thread.own("user")] == [
        ("Keep this.", False),
        ("Undo this.", True),
        ("After the undo.", False),
        ("Not inherited.", False),
    ]
    assert len(fork.said()) == 1
    parent, part, _ = archive._workspace.store.fork_point(fork.session.id)
    assert (parent, part) == (thread.session.id, "01a2aba9-e594-7d22-898b-8a110353f61b")


@pytest.mark.parametrize("version", ["0.100.0", "0.130.0", "0.177.3"])
def test_abort(sample, version):
    (thread,) = sample(f"{version}/abort")
    lookalike = "<environment_context>I typed this myself</environment_context>"
    assert thread.said() == ["Run the slow thing.", "Try a quick one.", "Also keep it short.", lookalike]
    assert len(thread.own("context", "interrupt")) == 1
    expected = [("shell", "sleep 20", None, None), ("shell", "sleep 1.5", 0, True)]
    expected += [("user_shell", "echo typed-by-user; exit 5", 5, False)] * (version != "0.100.0")
    assert [(e.name, e.call, e.exit_code, e.ok) for e in thread.own("command")] == expected


@pytest.mark.parametrize("name", ["0.100.0/compact", "0.130.0/compact", "0.177.3/compact", "0.177.3/compact_remote"])
def test_compaction(sample, name):
    (thread,) = sample(name)
    assert thread.said() == ["First question.", "Second question."]
    assert thread.said("assistant") == ["First answer.", "Second answer."]
    assert thread.exits() == [("echo before", 0)]
    summaries = ["SUMMARY-MANUAL: one question answered.", "SUMMARY-AUTO: ran echo."]
    assert thread.said("compaction") == (["", ""] if "remote" in name else summaries)
    assert not any("base64" in event.text for event in thread.all)


def test_an_old_compaction_notice_is_no_reply(sample):
    (thread,) = sample("0.47.0/compact")
    assert (thread.said(), thread.said("assistant")) == (["First question."], ["Answer after compaction."])
    assert thread.said("compaction") == ["SUMMARY-AUTO: ran echo."]


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("0.130.0/hooks", 56),
        ("0.145.0/hooks", 59),
        ("0.169.0/hooks", 0),
        ("0.177.3/hooks", 0),
        ("0.177.3/hooks_code_mode", 0),
    ],
)
def test_hooks(sample, name, copy):
    untrusted, main, fork = sample(name)
    assert [len(thread.said()) for thread in (untrusted, main, fork)] == [1, 4, 1]
    assert (len(main.own("compaction")), main.exits()) == (2, [("echo before; exit 2", 2)])
    assert not any("HOOKMARK" in event.text for event in untrusted.all)
    assert {(event.kind, event.name) for event in main.all if "HOOKMARK" in event.text} == {("context", "hook")}
    assert_inherits(fork, copy)


def test_a_hook_prompt_is_not_the_user(sample):
    found = sample("0.177.3/hook_limits")
    assert [(len(thread.said()), len(thread.said("assistant"))) for thread in found] == [(1, 2), (1, 2)]
    for thread in found:
        assert [event.name for event in thread.all if event.text.startswith("<hook_prompt")] == ["hook"]


def test_long_output(sample):
    (old,), (new,) = sample("0.100.0/shell_command"), sample("0.177.3/big_output")
    assert (len(old.said()), [code for _, code in old.exits()]) == (1, [0, 3, 0])
    assert "truncated" in old.own("command")[2].output
    assert (len(new.said()), new.exits()) == (1, [("seq 1 30000", 0)])
    output = new.own("command")[0].output
    assert output.startswith("1\n2\n") and output.endswith("30000\n") and 60_000 < len(output) < 70_000


@pytest.mark.parametrize(("version", "users"), [("0.130.0", [1, 1]), ("0.177.3", [1, 2])])
def test_archived_threads_and_titles(sample, version, users):
    found = sample(f"{version}/archive")
    assert [len(thread.said()) for thread in found] == users
    assert found[0].session.title == "Second name"


def test_a_compressed_thread_that_is_resumed_keeps_its_refs(archive):
    archive.ingest([CODEX / "0.177.3/archive/before"], embed=False)
    before = [event.ref for thread in threads(archive) for event in thread.all]
    archive.ingest(transcripts(CODEX / "0.177.3/archive"), embed=False)
    after = threads(archive)
    assert [len(thread.said()) for thread in after] == [1, 2]
    assert [event.ref for thread in after for event in thread.all][: len(before)] == before


def test_migration_changes_no_event(archive, tmp_path):
    def facts():
        events = (event for thread in threads(archive) for event in thread.all)
        return [(e.ref, e.kind, e.name, e.text, e.inherited, e.undone, e.ok, e.exit_code) for e in events]

    folder = shutil.copytree(CODEX / "0.177.3/migrate/before", tmp_path / "sessions")
    archive.ingest([folder], embed=False)
    before = facts()
    for path in transcripts(CODEX / "0.177.3/migrate"):
        shutil.copy(path, folder)
    archive.ingest([folder], embed=False)
    assert facts() == before
    assert [fact[5] for fact in before if fact[3] == "Undo this."] == [True]


def test_migrated_files_alone(archive):
    archive.ingest(transcripts(CODEX / "0.177.3/migrate"), embed=False)
    *_, fork, grandchild, rolled_back = threads(archive)
    assert_inherits(fork, 25)
    assert_inherits(grandchild, 38)
    assert rolled_back.said() == ["Keep this.", "After the undo."]


def test_other_tools_and_a_review(sample):
    parent, review = sample("0.177.3/misc")
    assert parent.said() == ["Look things up.", "With client context.", "Review calc.py."]
    assert (review.said(), review.said("context", "task")) == ([], ["Review calc.py."])
    assert (review.session.parent, review.session.relation) == (parent.session.id, "subagent")
    tools = [(tool.name, tool.ok) for tool in parent.own("tool")]
    assert tools == [("web_search", None), ("read", None), ("tool_search", None), ("exec_command", False)]
    assert parent.own("tool", "read")[0].output == "[image]"
    assert parent.exits() == [("sleep 1.5; exit 9", 9)]
    assert "open tab: calc.py" in parent.said("context")


def test_edge(sample):
    (thread,) = sample("0.177.3/edge")
    (message,) = thread.own("user")
    assert "\u2028" in message.text
    assert message.time.startswith("2026-12-25T05:28")
    assert [(tool.name, tool.ok) for tool in thread.own("tool")] == [
        ("mcp__notes__lookup", True),
        ("mcp__notes__save", False),
    ]


def test_the_prompt_history_adds_nothing(sample):
    (thread,) = sample("0.177.3/tui")
    assert len(thread.said()) == 1
