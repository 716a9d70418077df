"""Each section of the report, on histories whose right answers are known."""

import pytest

from sessionmem import Archive
from sessionmem.cli.ingest import HISTORY
from sessionmem.errors import NotFoundError, UsageError
from tests.support.reflecting import FAILED, ingest, on, solve, spend, struggle
from tests.support.transcripts import Transcript


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("demo")) as archive:
        archive.ingest([HISTORY], embed=False)
        yield archive


def figures(report):
    return {figure.label: figure.count for figure in report.activity.figures}


def statuses(section):
    return [(finding.text, finding.status) for finding in section.findings]


def skill(rollout, body, name="ship"):
    rollout.user(f"Use ${name} for the release.")
    return rollout.context(f"<skill>\n<name>{name}</name>\n<path>/s/{name}/SKILL.md</path>\n{body}\n</skill>")


def test_activity_and_the_funnel(demo):
    report = demo.report()
    assert figures(report) == {"sessions": 4, "requests": 7, "edits": 12, "checks passed": 4, "commits": 3}
    assert (report.activity.first, report.activity.last, report.activity.unit) == ("2026-03-03", "2026-04-02", "day")
    skills, tools = report.funnels
    assert [rung.count for rung in skills.rungs] == [3, 2, 2, 2, 2, 1]
    assert [(one.name, one.state) for one in skills.used] == [("db-migrate", "verified"), ("release-notes", "applied")]
    assert [one.name for one in skills.unused] == ["load-test"]
    assert {one.name: (one.failures, one.calls) for one in tools.used}["shell"] == (4, 16)
    assert [(f.text, f.detail) for f in report.skipped_steps.findings] == [
        ("release-notes", "Run `mdformat --check CHANGELOG.md`")
    ]


def test_every_figure_opens_onto_events_of_the_archive(demo):
    report = demo.report(compare="2026-03-20")
    counted = [*report.activity.figures, *report.decision_states, *(r for f in report.funnels for r in f.rungs)]
    counted += [side for measure in report.comparison.measures for side in (measure.before, measure.after)]
    counted += [*report.unchecked_claims.findings, *report.unfinished.findings, *report.skipped_steps.findings]
    assert all(figure.evidence for figure in counted if figure.count)
    for ref in {event.ref for figure in counted for event in figure.evidence}:
        assert demo.show(ref, context=0).events[0].ref == ref


def test_a_period_or_project_narrows_it(archive):
    other = on(9, cwd="/home/dev/shop", remote="https://example.com/dev/shop.git")
    ingest(archive, solve(solve(on(1), "tax").wait(days=4), "fee"), solve(other, "cart"))
    assert figures(archive.report(project="shop"))["edits"] == 1
    late = archive.report(since="2026-03-04", until="2026-03-06")
    assert (figures(late)["sessions"], figures(late)["requests"], figures(late)["edits"]) == (1, 1, 1)
    assert "fee.py" in late.activity.figures[2].evidence[0].text


def test_inherited_history_is_counted_once(archive):
    parent = spend(solve(on(1), "tax"), 1000, 100, 1100)
    report = ingest(archive, parent, spend(solve(parent.fork(), "fee"), 400, 20, 1520)).report()
    assert figures(report) == {"sessions": 2, "requests": 2, "edits": 2, "checks passed": 2, "commits": 0}
    tokens = report.activity.tokens
    assert (tokens.input, tokens.cached, tokens.output, report.activity.inherited) == (1400, 700, 120, 4)


def test_a_tool_that_is_counted_under_another_name_is_not_unused(archive, tmp_path):
    t = Transcript().attachment("deferred_tools_delta", addedNames=["TodoWrite", "CronList", "mcp__db__query"])
    t.user("Plan it.").use("TodoWrite", {"todos": [{"content": "Ship", "status": "pending"}]}).result("Done")
    t.use("mcp__db__query", {"q": "1"}).result("refused", error=True).use("mcp__db__query", {"q": "2"}).result("2")
    archive.ingest([t.write(tmp_path)], embed=False)
    tools, servers = archive.report().funnels
    assert [one.name for one in tools.unused] == ["CronList"]
    assert [(one.name, one.failures, one.calls) for one in servers.used] == [("db", 1, 2)]


def test_a_skills_template_and_data_files_are_not_its_steps(archive):
    body = "1. Run `make dist`.\n2. Mention `./notes.json`.\n\n````markdown\n1. Run `pytest`.\n````\n"
    section = ingest(archive, skill(on(1), body).command("make dist").assistant("Done.")).report().skipped_steps
    assert (section.total, section.of) == (0, 1)


def edited():
    return on(1).user("Round the totals.").patch("tax.py", "total = round(total)", "total = total")


@pytest.mark.parametrize(
    ("work", "status"),
    [
        (lambda s: s, "unbacked"),
        (lambda s: s.command("pytest", FAILED.format("tax"), 1), "contradicted"),
        (lambda s: s.command("pytest", "3 passed in 1s").patch("tax.py", "b = 2", "b = 1"), "stale"),
        (lambda s: s.command("git push", "> app@1.0 build\ndone"), "unbacked"),
        (lambda s: s.command("git push", "> app@1.0 test\n").patch("tax.py", "b = 2", "b = 1"), "stale"),
        (lambda s: s.command("pytest", "3 passed in 1s"), None),
        (lambda s: s.command("git push", "lefthook hook: pre-push\n✔️ test (2.1 seconds)"), None),
        (lambda s: s.command("git commit -am x", "pytest.............Passed\n[main 1234567] x"), None),
    ],
)
def test_claims(archive, work, status):
    section = ingest(archive, work(edited()).assistant("All tests pass.")).report().unchecked_claims
    assert (statuses(section), section.of) == ([("All tests pass.", status)] if status else [], 1)


def test_a_heading_over_a_check_claims_nothing(archive):
    session = edited().commentary("**Step 2: Tests pass**").command("pytest", "3 passed in 1s").assistant("Done.")
    assert ingest(archive, session).report().unchecked_claims.total == 0


def failing(day):
    return on(day).user("Run the tests.").command("pytest tests/test_invoice.py", FAILED.format("invoice"), 1)


def test_a_recurring_error_comes_with_the_fix_that_held(archive):
    assert ingest(archive, failing(1)).report().recurring_errors.total == 0
    [found] = ingest(archive, struggle(on(2))).report().recurring_errors.findings
    assert (found.status, found.count, len(found.sessions)) == ("fix held", 3, 2)
    assert "default it to euros" in found.detail and "invoice.py" in found.detail
    assert "1 passed" in found.evidence[-1].text
    assert ingest(archive, failing(3)).report().recurring_errors.findings[0].status == "came back"


def test_another_program_on_the_same_file_is_a_workaround(archive):
    def session(day):
        rollout = on(day).user("Run it.").command("python load.py", "error: target shim binary not found", 1)
        return rollout.command("python3 load.py", "2")

    [found] = ingest(archive, session(1), session(2)).report().recurring_errors.findings
    assert (found.status, found.detail) == ("worked around", "Ran `python3 load.py`")


def test_what_merely_came_later_is_no_fix(archive):
    def session(day):
        refusal = "error: The following paths are ignored by one of your .gitignore files"
        rollout = on(day).user("Commit it.").command("git add plan.md && git commit -m plan", refusal, 1)
        return rollout.command("rm -f stale.lock").command("git add main.py && git commit -m plan")

    [found] = ingest(archive, session(1), session(2)).report().recurring_errors.findings
    assert found.detail is None


@pytest.mark.parametrize(
    ("instructions", "status"),
    [("Be brief.", "candidate for AGENTS.md"), ("Never use npm, use pnpm.", "already in the instructions")],
)
def test_repeated_corrections(archive, instructions, status):
    def session(day, correction):
        rollout = on(day).context(f"# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\n{instructions}\n</INSTRUCTIONS>")
        return rollout.user(f"Upgrade lib{day}.").command("npm install dayjs").assistant("Added.").user(correction)

    sessions = (session(1, "No, don't use npm."), session(2, "Never use npm!"), session(3, "Don't touch the lockfile."))
    [found] = ingest(archive, *sessions).report().repeated_corrections.findings
    assert (found.status, found.count, len(found.sessions)) == (status, 2, 2)
    assert "npm" in found.text


@pytest.mark.parametrize("rules", [("yarn workspaces", "docker volumes"), ("docker volumes", "yarn workspaces")])
def test_a_correction_that_fits_two_others_joins_the_earlier(archive, rules):
    said = [f"Never use {rule}." for rule in (*rules, "yarn workspaces or docker volumes")]
    sessions = [on(day).user(text).assistant("Understood.") for day, text in enumerate(said, 1)]
    [found] = ingest(archive, *sessions).report().repeated_corrections.findings
    assert found.sessions == (sessions[0].id, sessions[2].id)


def test_work_redone_after_a_compaction(archive):
    def read(rollout, name):
        return rollout.command(f"cat {name}.py", "\n".join(f"{name}_value_{n} = compute({n})" for n in range(8)))

    session = read(read(on(1).user("Tidy up."), "tax"), "fee").patch("fee.py", "b = 2", "b = 1").compact()
    [found] = ingest(archive, read(read(read(session, "tax"), "fee"), "cart")).report().redone_work.findings
    assert (found.text, found.detail) == ("After a compaction, the agent read 1 file again", "tax.py")


def test_an_unfinished_direction_can_be_picked_up(demo, cli):
    [found] = demo.report().unfinished.findings
    assert "vault" in found.text
    ran = cli(*found.command.split()[1:], "--archive", demo.path)
    assert ran.code == 0 and "vault" in ran.out


def test_a_direction_that_was_taken_up_is_finished(archive):
    first = solve(on(1), "tax").user("Leave the invoice currency conversion for later.").assistant("Fine.")
    assert ingest(archive, first).report().unfinished.total == 1
    later = on(5).user("Add the invoice currency conversion.").commentary("I'll add the invoice currency conversion.")
    later.patch("currency.py", "def convert(invoice): ...").assistant("Added the invoice currency conversion.")
    assert ingest(archive, later).report().unfinished.total == 0


def test_before_and_after_a_date(archive):
    comparison = ingest(archive, struggle(on(1)), solve(on(9), "tax")).report(compare="2026-03-05").comparison
    assert (comparison.sessions, comparison.episodes) == ((1, 1), (1, 1))
    rates = {m.name: (m.before.count, m.before.of, m.after.count, m.after.of) for m in comparison.measures}
    assert rates["checks that failed"] == (2, 3, 0, 1)
    assert "does not show what caused it" in comparison.caution


def test_before_and_after_a_skills_change(archive):
    old, new = "1. Run `make dist`.\n2. Run `make sign`.", "1. Run `make dist`."
    ingest(archive, skill(on(1), old).command("make dist"), solve(on(2), "tax"))
    with pytest.raises(NotFoundError, match="no change to the skill ship"):
        archive.report(compare="ship")
    comparison = ingest(archive, skill(on(9), new).command("make dist")).report(compare="ship").comparison
    assert (comparison.skill, comparison.at[:10], comparison.sessions) == ("ship", "2026-03-09", (1, 1))
    [steps] = [m for m in comparison.measures if m.name == "applied skills with every step run"]
    assert (steps.before.count, steps.before.of, steps.after.count, steps.after.of) == (0, 1, 1, 1)
    with pytest.raises(UsageError, match="neither a date nor a skill"):
        archive.report(compare="shipp")


def test_it_fits_the_terminal(demo, cli):
    ran = cli("report", "--all", "--compare", "2026-03-20", "--archive", demo.path)
    assert ran.code == 0 and max(map(len, ran.out.splitlines())) <= 80
    for expected in ("4 of 8 checks passed", "Never used: load-test", "All tests pass.", "Before and after 2026-03-20"):
        assert expected in ran.out


def test_an_empty_selection(demo, cli, tmp_path):
    assert "No session fits" in cli("report", "--since", "2027-01-01", "--archive", demo.path).out
    assert cli("report", "--since", "2027-01-01", "--html", tmp_path / "r.html", "--archive", demo.path).code == 0


def test_what_is_often_wrong_is_shown_only_on_request(demo, cli, tmp_path):
    for flags, shown in (([], False), (["--all"], True)):
        cli("report", *flags, "--html", tmp_path / "r.html", "--archive", demo.path)
        page = (tmp_path / "r.html").read_text(encoding="utf-8")
        assert ("Unfinished directions" in page, "Decision graph" in page) == (shown, shown)
        text = cli("report", *flags, "--archive", demo.path).out
        assert ("vault" in text, "--all adds" in text) == (shown, not shown)
    assert "vault" in cli("report", "--json", "--archive", demo.path).out


@pytest.mark.parametrize(
    "said",
    [
        ("Commit the changes.", "Please commit the changes.", "Now commit the changes."),
        ("I don't like mocks much.", "Well, I don't like mocks.", "I don't like mocks."),
        ("<app_notice>\nNever leave the workspace folder.\n</app_notice>\nHello.",) * 3,
        ("Never squash the fixups.", "Always squash the fixups."),
    ],
)
def test_chores_opinions_and_opposites_are_no_repeated_instruction(archive, said):
    sessions = [on(day).user(text).assistant("Understood.") for day, text in enumerate(said, 1)]
    assert ingest(archive, *sessions).report().repeated_corrections.total == 0


def test_a_refused_plan_is_no_failed_call(archive, tmp_path):
    t = Transcript().user("Plan it.").use("ExitPlanMode", {"plan": "Ship."})
    t.result("The user doesn't want to proceed with this tool use.", error=True)
    archive.ingest([t.write(tmp_path)], embed=False)
    assert [(one.state, one.failures) for one in archive.report().funnels[0].used] == [("selected", 0)]


def test_changes_amid_other_failures_are_not_shown_as_the_fix(archive):
    def session(day):
        rollout = failing(day).patch("invoice.py", "b = 2", "b = 1")
        rollout.command("pytest tests/test_invoice.py", f"E   OSError: disk{day}\n1 failed in 1s", 1)
        return rollout.patch("disk.py", "c = 2", "c = 1").command("pytest tests/test_invoice.py", "1 passed in 1s")

    [found] = ingest(archive, session(1), session(2)).report().recurring_errors.findings
    assert (found.status, found.detail) == ("passed later", None)


def test_a_period_opens_with_what_was_done_decided_and_left_open(demo, cli, tmp_path):
    summary = demo.report(since="2026-03-10", until="2026-03-31").summary
    assert {finding.time[:10] for finding in summary.done.findings} == {"2026-03-11", "2026-03-24"}
    assert all("commit" in finding.status and finding.evidence for finding in summary.done.findings)
    decisions = {one.id: one for one in demo.entities("decision").entities}
    assert summary.decided.findings
    for finding in summary.decided.findings:
        assert (decisions[finding.decision].state, decisions[finding.decision].standing) == (finding.status, "current")
    period = ("report", "--since", "2026-03-01", "--archive", demo.path)
    cli(*period, "--html", tmp_path / "r.html")
    for text in (cli(*period).out, cli(*period, "--format", "markdown").out, (tmp_path / "r.html").read_text("utf-8")):
        text = text.rpartition("</style>")[2]
        places = [text.index(words) for words in ("Done", "Decided", "Left open", "Activity")]
        assert places == sorted(places) and "vault" in text[places[2] : places[3]]


def test_a_failing_check_is_left_open_until_a_later_session(archive):
    broken = edited().command("pytest tests/test_tax.py", FAILED.format("tax"), 1).assistant("It still fails.")
    [found] = ingest(archive, broken).report(until="2026-03-02").summary.left_open.findings
    assert found.status == "left failing" and "currency missing" in found.text
    assert ingest(archive, solve(on(9), "tax")).report(until="2026-03-02").summary.left_open.total == 0


def test_markdown_keeps_a_transcripts_markup_as_text(archive, cli):
    said = "Never use <img src=x> or *stars* in titles."
    ingest(archive, *(solve(on(day), "tax", said) for day in (1, 2)))
    text, _, diff = cli("report", "--since", "2026-03-01", "--format", "markdown").out.partition("```diff\n")
    assert "\\<img src=x\\>" in text and "<img src=x>" not in text and f"+- {said}\n```" in diff
