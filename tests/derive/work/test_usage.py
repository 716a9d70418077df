import pytest

BODY = """---
name: add-locale
description: Add a translation.
---
1. Write the strings to `locales/<code>.po`.
2. Run `scripts/compile_po.sh <code>`.
3. Commit with `git commit -am "Add <code>"`. Never run `git push`.
4. Verify with `scripts/check_locales.sh`.
"""
PATH = ".agents/skills/add-locale/SKILL.md"


@pytest.fixture
def do(do):
    do.add("context", f"- add-locale: Add one. (file: {PATH})\n- review: (file: r/review/SKILL.md)", name="skills")
    return do


def load(do):
    do.user("add Welsh with $add-locale")
    do.add("context", f"<skill>\n<name>add-locale</name>\n<path>{PATH}</path>\n{BODY}", name="skill")


def follow(do):
    do.edit("locales/cy.po", removed=None)
    do.run("scripts/compile_po.sh cy")


@pytest.mark.parametrize(
    ("text", "name", "state"),
    [
        ("please review my change", "review", "available"),
        ("see docs/add-locale.md", "add-locale", "available"),
        ("is the review skill any good?", "review", "mentioned"),
        ("could we use add-locale some day", "add-locale", "mentioned"),
        ("don't use $add-locale for this", "add-locale", "mentioned"),
        ("use the add-locale skill", "add-locale", "selected"),
        ("/review", "review", "selected"),
    ],
)
def test_what_is_said_of_a_skill(do, text, name, state):
    do.user(text)
    assert do.usage(name).state == state


def test_every_rung_has_its_rule_and_evidence(do):
    load(do)
    follow(do)
    do.run("git commit -qam 'Add cy'")
    check = do.run("scripts/check_locales.sh")
    usage = do.usage("add-locale")
    assert [move.state for move in usage.transitions] == ["available", "selected", "applied", "verified"]
    assert (usage.completed, usage.transitions[-1].refs) == (True, (check,))


def test_steps_that_were_left_out(do):
    load(do)
    follow(do)
    do.say("Done, and the locale check passes.")
    usage = do.usage("add-locale")
    assert (usage.state, usage.completed, len(usage.left_out)) == ("applied", False, 2)
    assert usage.left_out[1] == "Verify with `scripts/check_locales.sh`."


@pytest.mark.parametrize(("line", "code"), [("scripts/check_locales.sh", 1), ("scripts/check_locales.sh || true", 0)])
def test_its_check_must_really_pass(do, line, code):
    load(do)
    follow(do)
    do.run(line, "", code)
    assert do.usage("add-locale").state == "applied"


def test_its_check_must_follow_the_last_edit(do):
    load(do)
    follow(do)
    do.run("scripts/check_locales.sh")
    do.user("one typo")
    do.edit("locales/cy.po")
    assert do.usage("add-locale").state == "applied"


def test_a_step_that_failed_applies_nothing(do):
    load(do)
    do.run("scripts/compile_po.sh cy", "no such locale", 1)
    assert do.usage("add-locale").state == "selected"


def test_read_and_then_declined(do):
    do.user("fix the Welsh typo")
    do.run(f"sed -n 1,40p {PATH}", BODY)
    do.say("That skill is for new languages, so I won't follow it.")
    do.edit("locales/cy.po")
    do.run("git commit -qam 'Fix a typo'")
    usage = do.usage("add-locale")
    assert (usage.state, usage.declined, usage.completed) == ("read", True, None)


def test_a_refusal_can_be_overruled(do):
    do.user("add Welsh")
    do.run(f"cat {PATH}", BODY)
    do.say("add-locale does not fit here.")
    do.user("do it anyway")
    follow(do)
    assert (do.usage("add-locale").state, do.usage("add-locale").declined) == ("applied", False)


def test_a_remark_that_sounds_like_a_refusal_does_not_hide_the_steps_that_follow(do):
    load(do)
    do.say("It does not need a plural form.")
    follow(do)
    assert (do.usage("add-locale").state, do.usage("add-locale").declined) == ("applied", False)


@pytest.mark.parametrize(
    ("body", "lines", "state"),
    [
        ("1. Run the tests.\n2. Run `scripts/bump.sh`.", ["pytest", "scripts/bump.sh"], "applied"),
        ("1. Run `make test`.\n2. Tag with `git tag v<n>`.", ["make test", "git tag v2"], "applied"),
        ("1. Run `make bump`.\n2. Verify with `git status`.", ["make bump", "git status"], "applied"),
        ("1. Run scripts/bump.sh.\n2. Run the tests.", ["scripts/bump.sh", "pytest"], "verified"),
        (
            "1. `python3 tools/gen.py NAME`\n2. Make sure `tools/probe` is quiet.\n3. Run `git commit`.",
            ["python tools/gen.py cart", "./tools/probe", "git commit -qam Cart"],
            "verified",
        ),
    ],
)
def test_only_a_check_after_the_skills_work_verifies_it(do, body, lines, state):
    do.user("$review")
    do.add("context", f"<skill>\n<name>review</name>\n<path>r/review/SKILL.md</path>\n{body}", name="skill")
    for line in lines:
        do.run(line)
    assert (do.usage("review").state, do.usage("review").completed) == (state, True)


def test_an_everyday_command_later_on_is_not_the_skills(do):
    do.user("what does that skill say?")
    do.run(f"cat {PATH}", BODY)
    do.user("fine. commit my changes")
    do.run("git commit -qam 'Tidy up'")
    assert do.usage("add-locale").state == "read"


def test_editing_a_skill_is_not_using_it(do):
    do.user("reword the first step")
    do.run(f"cat {PATH}", BODY)
    do.edit(PATH)
    do.run("scripts/compile_po.sh cy")
    assert do.usage("add-locale").state == "read"


def test_a_skill_without_steps_is_applied_by_the_work_that_follows_its_call(do):
    do.user("tidy this")
    do.add("tool", "plugin:review", "Launching skill", name="skill", ok=True)
    assert do.usage("review").state == "read"
    do.edit("a.py")
    assert (do.usage("review").state, do.usage("review").completed) == ("applied", None)


def test_tools_and_servers(do):
    do.add("context", "mcp__tickets__find\nmcp__tickets__close\nmcp__wiki__read\nmcp__mail__send\nview", name="tools")
    do.user("is the wiki MCP server up?")
    do.add("tool", "ToolSearch select:mcp__mail__send", name="ToolSearch", ok=True)
    do.add("tool", "mcp__tickets__close {}", "denied", name="mcp__tickets__close", ok=False)
    do.add("tool", "mcp__tickets__find {}", "[]", name="mcp__tickets__find", ok=True)
    names = ("view", "wiki", "mcp__tickets__close", "mail", "tickets")
    assert [do.usage(name).state for name in names] == ["available", "mentioned", "selected", "read", "applied"]
    assert (do.usage("tickets").count, do.usage("tickets").failures) == (2, 1)


ADVICE = "1. Think first.\n2. Keep it small.\n3. Name things well.\n4. Tests may run as in `npm test path/to/x`."
GREEN = "3 passed in 0.1s"


def invoke(do, name="review", body=ADVICE):
    do.add("tool", name, "Launching skill", name="skill", ok=True)
    do.add("context", f"<skill>\n<name>{name}</name>\n<path></path>\n{body}", name="skill")


@pytest.mark.parametrize(
    ("line", "output", "code", "state"),
    [("pytest", GREEN, 0, "verified"), ("pytest", "1 failed in 1s", 1, "applied"), ("go test ./...", "", 0, "applied")],
)
def test_advice_is_verified_by_a_check_of_the_edits_made_under_it(do, line, output, code, state):
    do.user("tidy this")
    invoke(do)
    do.edit("a.py")
    do.run(line, output, code)
    assert (do.usage("review").state, do.usage("review").completed) == (state, None)


@pytest.mark.parametrize("opens", [True, False])
def test_an_announced_skill_whose_work_follows_is_applied(do, opens):
    do.user("tidy this")
    do.say("I'm using the review skill so I can keep it small.")
    if opens:
        do.run("cat r/review/SKILL.md", ADVICE)
    assert do.usage("review").state == ("read" if opens else "selected")
    do.edit("a.py")
    assert do.usage("review").state == "applied"


@pytest.mark.parametrize(("answer", "state"), [("the cart", "applied"), ("forget it, fix the cart", "read")])
def test_a_skill_lasts_through_the_answers_that_it_asks_for(do, answer, state):
    do.user("tidy up")
    invoke(do)
    do.say("Which module?")
    do.user(answer)
    do.edit("cart.py")
    assert do.usage("review").state == state


def test_a_skill_that_changes_nothing_is_applied_by_its_calls_and_report(do):
    do.user("look this over")
    invoke(do)
    for name in "abc":
        do.run(f"cat {name}.py", "x = 1")
    assert do.usage("review").state == "read"
    do.say("Two findings.")
    assert do.usage("review").state == "applied"


def test_a_skill_is_not_verified_by_the_work_of_the_next(do):
    do.user("build it")
    invoke(do, "branching", "Start with `git worktree add <dir>`.")
    do.run("git worktree add w")
    invoke(do, "planning")
    do.edit("docs/plan.md")
    invoke(do, "building")
    do.edit("a.py")
    do.run("pytest", GREEN)
    assert [do.usage(name).state for name in ("branching", "planning", "building")] == ["applied"] * 2 + ["verified"]


def test_the_skills_of_two_plugins_are_two(do):
    do.add("context", "- red:ship: One.\n- blue:ship: Another.", name="skills")
    do.user("ship it")
    invoke(do, "blue:ship")
    assert [do.usage(name).state for name in ("red:ship", "blue:ship")] == ["available", "read"]


def call(do, name, arguments, result):
    return do.add("tool", f"{name} {arguments}", result, name=name, ok=True)


@pytest.mark.parametrize(
    ("name", "arguments", "result", "written", "state"),
    [
        ("mcp__docs__find", '{"q": "retry"}', "Pass max_attempts.", "get(max_attempts=3)", "verified"),
        ("mcp__docs__find", '{"q": "retry"}', "See src/net.py", "get()", "verified"),
        ("mcp__docs__find", '{"q": "weather"}', "Sunny, with wind_speed 3", "get(max_attempts=3)", "applied"),
        ("mcp__docs__write_file", '{"path": "/home/dev/app/src/cart.py"}', "Done", "", "verified"),
        ("mcp__docs__write_file", '{"path": "/home/dev/app/main.go"}', "Done", "", "applied"),
    ],
)
def test_a_call_is_verified_by_a_check_of_what_came_of_it(do, name, arguments, result, written, state):
    do.user("add retries")
    call(do, name, arguments, result)
    if written:
        do.edit("src/net.py", written)
    assert do.usage("docs").state == "applied"
    do.run("pytest", GREEN)
    assert (do.usage("docs").state, do.usage(name).state) == (state, state)


@pytest.mark.parametrize(("listing", "state"), [('[{"title": "Cart loses items"}]', "verified"), ("[]", "applied")])
def test_a_write_is_verified_by_reading_it_back(do, listing, state):
    do.user("file it")
    call(do, "mcp__tickets__create", '{"title": "Cart loses items"}', "Created")
    call(do, "mcp__tickets__list", "{}", listing)
    assert do.usage("tickets").state == state


@pytest.mark.parametrize(
    ("said", "state"),
    [("I'm using the tidying workflow for this.", "applied"), ("I'll look at what this repository holds.", "read")],
)
def test_a_skill_may_be_announced_by_a_description(do, said, state):
    do.user("tidy this")
    do.say(said)
    do.run("cat r/review/SKILL.md", ADVICE)
    do.edit("a.py")
    assert do.usage("review").state == state


def test_a_command_among_a_steps_cases_is_not_required(do):
    do.user("ship it")
    invoke(do, body="1. Pick a branch.\n   - On main, run `git switch -c <name>`.\n2. Run `git push`.")
    do.run("git push")
    assert (do.usage("review").completed, do.usage("review").left_out) == (True, ())
