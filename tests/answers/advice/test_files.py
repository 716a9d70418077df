"""Advice: which file a line is for, whether it says so already, and that the diffs apply."""

import json
import os
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest

from sessionmem.errors import NotFoundError
from tests.support.advising import advice, claude, lines
from tests.support.feeding import jsonl, write
from tests.support.reflecting import ingest, on, solve

NPM = ("No, don't use npm.", "I told you: never use npm, use pnpm!")
LINE = "Never use npm, use pnpm."


def git(folder, *arguments, **options):
    who = ["-c", "user.name=Dev", "-c", "user.email=dev@example.invalid", "-c", "core.autocrlf=false"]
    subprocess.run(["git", "-C", folder, *who, *arguments], check=True, capture_output=True, **options)


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q", "app")
    return tmp_path / "app"


def told(day, correction, **meta):
    session = on(day, **meta).user(f"Upgrade lib{day}.").command("npm install dayjs").assistant("Added.")
    return session.user(correction).assistant("Understood.")


def told_twice(archive, repo):
    return ingest(archive, *(told(day, said, cwd=str(repo), remote=None) for day, said in enumerate(NPM, 1)))


@pytest.mark.parametrize(
    "text",
    [
        None,
        b"",
        b"# App\n\nBe brief.\n",
        b"# App\n\nBe brief.",
        b"\xef\xbb\xbf# App\r\n\r\nCaf\xc3\xa9\x0c.\r\n",
        b"# App\n\n## Lessons from earlier sessions\n\n- Be brief.\n\n## Tests\n\n```sh\n# all\npytest\n```\n",
    ],
)
def test_the_diff_applies_and_nothing_is_written_unasked(archive, repo, text):
    file = repo / "AGENTS.md"
    if text is not None:
        file.write_bytes(text)
    [found] = advice(told_twice(archive, repo))
    assert (found.line, found.status, found.files, found.seen, found.count) == (
        LINE,
        "proposed",
        (file.name,),
        "disk",
        2,
    )
    assert [event.text for event in found.evidence] == list(NPM[::-1])
    archive.review(found.id, verdict="accepted")
    assert (file.read_bytes() if file.exists() else None) == text
    git(repo, "apply", input=found.diff.encode())
    written = file.read_bytes()
    assert written.count(b"## Lessons") == 1 and f"- {LINE}".encode() in written.partition(b"## Tests")[0]
    assert written.count(b"\r") in (0, written.count(b"\n"))
    assert [(one.status, one.diff) for one in advice(archive)] == [("written", None)]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Use pnpm for everything.", "written"),
        ("- Packages: pnpm (not npm)", "written"),
        ("Run `npm install` first.", "proposed"),
        ("Never use pnpm.", "proposed"),
    ],
)
def test_a_file_may_say_so_in_other_words(archive, repo, text, status):
    (repo / "AGENTS.md").write_text(text)
    assert [one.status for one in advice(told_twice(archive, repo))] == [status]


def test_a_file_that_is_not_utf8_is_read_and_gets_no_diff(archive, repo, cli):
    (repo / "AGENTS.md").write_text("Sé breve.", encoding="utf-16")
    [found] = advice(told_twice(archive, repo))
    assert (found.status, found.diff) == ("proposed", None)
    assert "by hand" in cli("review", "--diff").err
    (repo / "AGENTS.md").write_text("Never use npm.", encoding="utf-16")
    assert advice(archive)[0].status == "written"


def test_it_shows_whether_the_correction_recurs_since_the_line_was_there(archive, repo):
    (repo / "AGENTS.md").write_text(f"- {LINE}\n")
    git(repo, "add", "AGENTS.md")
    git(repo, "commit", "-m", "Add rules", "--date", "2026-03-04T00:00:00Z")
    ingest(told_twice(archive, repo), solve(on(5, cwd=str(repo), remote=None), "tax"))
    [found] = advice(archive)
    assert (found.status, found.since[:10], found.sessions_since, found.count_since) == ("written", "2026-03-04", 1, 0)
    [found] = ingest(archive, told(6, "Stop using npm.", cwd=str(repo), remote=None)).report(since="2026-03-06").advice
    assert (found.status, found.count, found.sessions_since, found.count_since) == ("recurs", 3, 2, 1)


def test_without_a_checkout_the_transcripts_show_the_file(archive, repo):
    text = "# App\n\nBe brief.\n\n## Tests\n\nRun pytest.\n"
    block = "# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nMine.\n\n--- project-doc ---\n\n{}\n</INSTRUCTIONS>"
    [found] = advice(ingest(archive, told(1, NPM[0]), told(2, NPM[1])))
    assert found.seen == "nowhere"
    [found] = advice(ingest(archive, solve(on(3).context(block.format(text)), "tax")))
    assert (found.seen, found.checkout) == ("transcripts", None)
    (repo / "AGENTS.md").write_text(f"Added later.\n{text}And this.\n")
    git(repo, "apply", input=found.diff.encode())
    edit = on(4).user("Note it.").patch("AGENTS.md", "Be brief.\nDo not use npm.", "Be brief.").assistant("Noted.")
    [found] = advice(ingest(archive, edit))
    assert (found.status, found.written, found.since[:10]) == ("written", "Do not use npm.", "2026-03-04")


def test_claude_codes_file_as_it_was_injected_or_read(archive, repo, tmp_path):
    text = "# App\n\nBe brief.\n\n## Tests\n\nRun pytest.\n"
    shown = f"# claudeMd\nContents of /home/dev/app/CLAUDE.md (project instructions):\n\n{text}# currentDate\nToday."
    first = claude(1).user(f"<system-reminder>{shown}</system-reminder>{NPM[0]}").assistant("Fine.")
    archive.ingest([one.write(tmp_path / "c") for one in (first, claude(2).user(NPM[1]))], embed=False)
    (repo / "CLAUDE.md").write_text(text)
    git(repo, "apply", input=advice(archive)[0].diff.encode())
    read = claude(3).user("Look.").use("Read", {"file_path": "/home/dev/app/CLAUDE.md", "offset": 40})
    archive.ingest([read.result("    40\tNever use npm.").write(tmp_path / "c")], embed=False)
    assert [(one.status, one.since[:10]) for one in advice(archive)] == [("written", "2026-03-03")]


def test_the_current_folder_is_the_checkout_if_it_is_the_projects(archive, repo, monkeypatch):
    git(repo, "remote", "add", "origin", "git@example.com:dev/app.git")
    (repo / "src").mkdir()
    ingest(archive, told(1, NPM[0]), told(2, NPM[1]))
    monkeypatch.chdir(repo / "src")
    assert [(one.seen, one.checkout) for one in advice(archive)] == [("disk", str(repo))]


@pytest.mark.parametrize(
    ("files", "targets"),
    [
        ({}, ("CLAUDE.md", "AGENTS.md")),
        ({".claude/CLAUDE.md": "Hi.\n", "AGENTS.override.md": "Hi.\n"}, (".claude/CLAUDE.md", "AGENTS.override.md")),
        ({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": "Hi.\n"}, ("AGENTS.md",)),
        ({"AGENTS.md": "Never use npm.\n"}, ("CLAUDE.md",)),
        ({".claude/rules/js.md": "Never use npm.\n"}, ("AGENTS.md",)),
        ({"AGENTS.md": "Hi.\n", "CLAUDE.md": None}, ("AGENTS.md",)),
    ],
)
def test_the_line_goes_where_each_agent_reads(archive, repo, tmp_path, files, targets):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text) if text else os.symlink("AGENTS.md", repo / name)
    archive.ingest([claude(1, cwd=str(repo)).user(NPM[0]).assistant("Fine.").write(tmp_path / "c")], embed=False)
    [found] = advice(ingest(archive, told(2, NPM[1], cwd=str(repo), remote=None)))
    assert found.files == targets
    git(repo, "apply", input=found.diff.encode())
    assert advice(archive)[0].status == "written"


def test_gemini_reads_its_own_files(archive, repo, tmp_path, monkeypatch):
    for day, said in enumerate(NPM, 1):
        start = f"2026-03-0{day}T10:00:00Z"
        texts = (f"<session_context>\n- **Workspace Directories:**\n  - {repo}\n</session_context>", said)
        records = [{"sessionId": f"s{day}", "projectHash": sha256(bytes(repo)).hexdigest(), "startTime": start}]
        records += [{"id": f"m{day}{n}", "timestamp": start, "type": "user", "content": t} for n, t in enumerate(texts)]
        archive.ingest([write(tmp_path / f"session-{day}.jsonl", jsonl(records))], embed=False)
    assert [(one.files, one.seen) for one in advice(archive)] == [(("GEMINI.md",), "disk")]
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/GEMINI.md").write_text("Avoid npm.")
    assert [one.status for one in advice(archive)] == ["written"]


def test_what_other_agents_were_given_counts_as_said(archive, tmp_path):
    unnamed = claude(3, cwd="/home/dev/shop").attachment("nested_memory", content="Avoid npm.").user("Hi.")
    archive.ingest([Path(__file__).parents[3] / "fixtures/pi", unnamed.write(tmp_path / "c")], embed=False)
    said = enumerate((*NPM, "Don't use floats for money.", "No floats for money!"), 1)
    ingest(archive, *(told(day, text, cwd="/home/dev/shop", remote=None) for day, text in said))
    written = {one.files: one.written for one in advice(archive)}
    assert written == {("AGENTS.md",): "Never use floats for money.", ("the injected instructions",): "Avoid npm."}


def test_what_is_only_said_to_a_skill_goes_into_it(archive, repo, tmp_path):
    skill = repo / ".claude/skills/ship/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("# Ship\n\n1. Tag it.\n")
    for day in (1, 2):
        t = claude(day, cwd=str(repo))
        t.user(f"<command-name>/ship</command-name><command-args>v1.{day}. Never tag @beta.md builds.</command-args>")
        t.user(f"Base directory for this skill: {skill.parent}\n\n1. Tag it.", isMeta=True).assistant("Shipped.")
        archive.ingest([t.write(tmp_path / "c")], embed=False)
    [found] = advice(archive)
    assert (found.line, found.files) == ("Never tag `beta.md` builds.", (".claude/skills/ship/SKILL.md",))
    skill.unlink()
    assert [(one.line[:15], one.files) for one in advice(archive)] == [("With `/ship`: N", ("CLAUDE.md",))]


def test_a_correction_in_two_projects_is_not_repeated_in_either(archive):
    other = told(2, NPM[1], cwd="/home/dev/shop", remote="https://example.com/dev/shop.git")
    assert lines(ingest(archive, told(1, NPM[0]), other)) == []


def test_one_diff_holds_all_lines_and_a_rejected_one_stays_out(archive, repo, cli):
    more = [told(day, "Never log tokens.", cwd=str(repo), remote=None) for day in (3, 4)]
    ingest(told_twice(archive, repo), *more)
    both = cli("review", "--diff").out
    assert both.count("\n+- ") == 2 and both.count("@@ -") == 1
    name = next(one.id for one in advice(archive) if one.line == LINE)
    assert "I told you" in cli("review", name).out and "+- Never use npm" in cli("review", name).out
    assert cli("review", name, "--reject").code == 0
    ingest(archive, told(5, "Never use npm.", cwd=str(repo), remote=None)).rebuild(embed=False)
    assert [one.line for one in archive.report().advice] == lines(archive) == ["Never log tokens."]
    assert len(json.loads(cli("review", "--of", "advice", "--label", "any", "--json").out)["candidates"]) == 2
    assert "several projects" in (ingest(archive, told(6, NPM[0]), told(7, NPM[1])) and cli("review", "--diff").err)
    with pytest.raises(NotFoundError, match="--of advice"):
        archive.review("adv-00000000")


def test_only_what_no_session_used_is_unused(archive, tmp_path):
    def session(day, cwd):
        t = claude(day, cwd=cwd).attachment("skill_listing", content="- lint: Checks style\n- ship: Releases")
        return t.attachment("deferred_tools_delta", addedNames=["mcp__db__query", "mcp__mail__send"]).user("Go.")

    elsewhere = session(3, "/home/dev/shop").use("Skill", {"skill": "ship"}).result("Launching skill: ship")
    sessions = (
        session(1, "/home/dev/app"),
        session(2, "/home/dev/app"),
        elsewhere.use("mcp__db__query", {}).result("1"),
    )
    archive.ingest([one.write(tmp_path / "c") for one in sessions], embed=False)
    unused = archive.review(of="advice", project="app").unused
    assert [(one.kind, one.name, one.sessions) for one in unused] == [("mcp_server", "mail", 2), ("skill", "lint", 2)]
    assert archive.report(project="app").unused == unused
