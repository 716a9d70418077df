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
