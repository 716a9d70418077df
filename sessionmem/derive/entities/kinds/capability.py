"""Skills, tools and MCP servers, which climb one ladder. Across sessions each has the highest rung it reached."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from msgspec.structs import replace

from sessionmem.derive import grouped
from sessionmem.derive.corrections import CORRECTED
from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession
from sessionmem.derive.work import LADDER, Action, Edit, Run, SkillSign, SkillStep, Transition, Work, by_place, paths
from sessionmem.derive.work.relevance import is_code, verdict
from sessionmem.derive.work.runners import recognise, script
from sessionmem.derive.work.skills import bare
from sessionmem.derive.work.wrappers import program
from sessionmem.model import StoredEvent
from sessionmem.text.prose import main_clauses
from sessionmem.text.words import NEGATION

_CHOOSES = (
    r"(?i)\b(?:use|using|follow|following|apply|applying|run|running|invoke|invoking|go with|going with|per"
    r"|usa|usando|uso|sigo|siguiendo|nutze|verwende|utilise)\b(?: \S+){{0,3}}? [`*$/]*{}"
)
_NEGATED = re.compile(rf"(?i)\b(?:{NEGATION}|without|sin|skip\w*|instead of|rather than)\b")
_TENTATIVE = re.compile(r"(?i)\b(?:could|might|would|should|maybe|perhaps|if|can|later|next time)\b|\?")
_DECLINES = re.compile(
    r"(?i)(?:\bnot|n['’]t|\bnever|\bwithout|\binstead of|\brather than)(?: \w+){0,3} "
    r"(?:use|using|used|follow\w*|appl(?:y|ying|icable|ies)|fit|suit\w*|need(?:ed)?|relevant|appropriate|right"
    r"|run it)\b"
    r"|\b(?:skip(?:ping|ped)?|declin\w+|set(?:ting)? (?:it )?aside|wrong (?:skill|tool|fit)|overkill)\b"
    r"|\bno (?:l[oa] )?(?:voy a|aplica|sirve|uso|usaré|encaja)|\bnicht (?:verwend|nutz|pass)|\bne s'applique pas"
)
_RULES = {
    "available": "it was listed for the agent",
    "selected": "its text was loaded on request",
    "read": "the agent opened its text",
}


class _Steps:
    """The transitions of one thing. A state is recorded when it is first reached, and only if it is a higher one."""

    def __init__(self) -> None:
        self._found: list[tuple[int, Transition]] = []
        self.calls = self.failures = 0

    def add(self, state: str, rule: str, *evidence: Action | StoredEvent) -> None:
        first = evidence[0]
        place = first.id if isinstance(first, StoredEvent) else first.event
        self._found.append((place, Transition(state, rule, tuple(dict.fromkeys(e.ref for e in evidence)), first.time)))

    def lifecycle(self, name: str) -> Lifecycle:
        height, kept = -1, []
        for _, transition in sorted(self._found, key=lambda pair: pair[0]):
            if transition.state not in LADDER[: height + 1]:
                height = LADDER.index(transition.state) if transition.state in LADDER else height
                kept.append(transition)
        return Lifecycle(name, transitions=kept, state=LADDER[height], count=self.calls, failures=self.failures)


def _skills(session: DerivedSession) -> Iterator[Lifecycle]:
    for signs in grouped(session.work.skills, lambda sign: bare(sign.name)).values():
        yield _Skill(signs, session.work, session.messages).lifecycle()


def _mentions(name: str, noun: str, messages: Sequence[StoredEvent]) -> Iterator[tuple[StoredEvent, str]]:
    """The sentences that name the thing. A name that is a plain word needs `$`, `/` or the noun beside it."""
    holding = [event for event in messages if name in event.text]
    if not holding:
        return
    word = re.escape(name)
    marked = rf"(?<![\w/.])[$/]{word}(?![\w/-])|(?i:{noun})\W+(?:\w+\W+)?{word}\b|\b{word}\W+(?:\w+\W+)?(?i:{noun})"
    distinct = re.search(r"[-_:\d]", name)
    pattern = re.compile(rf"{marked}|(?<![\w/.-]){word}(?![\w/-]|\.\w)" if distinct else marked)
    for event in holding:
        yield from ((event, sentence) for sentence in main_clauses(event.text) if pattern.search(sentence))


def _chooses(name: str, sentence: str) -> bool:
    if _NEGATED.search(sentence.partition(name)[0][-40:]):
        return False
    invoked = re.search(rf"(?<![\w/.])\${re.escape(name)}(?![\w-])|^/(?:[\w-]+:)?{re.escape(name)}(?![\w-])", sentence)
    return bool(invoked or (re.search(_CHOOSES.format(re.escape(name)), sentence) and not _TENTATIVE.search(sentence)))


class _Skill:
    def __init__(self, signs: list[SkillSign], work: Work, messages: Sequence[StoredEvent]) -> None:
        self._signs, self._work, self._messages = signs, work, messages
        self._name = bare(signs[0].name)
        self._requests = [event.id for event in messages if event.kind == "user"]
        self._steps = _Steps()
        self._was_loaded = any(sign.rung != "available" for sign in signs)
        self._chosen_turns: set[int] = set()

    def _turn(self, event: int) -> int:
        return bisect_right(self._requests, event)

    def lifecycle(self) -> Lifecycle:
        loads = self._record_loads(self._record_mentions())
        refusal = self._refusal(loads[0]) if loads else None
        steps = max((sign.steps for sign in loads), key=len, default=())
        required = [step for step in steps if not step.optional]
        done = self._done(steps, loads, refusal) if loads else {}
        shown = sorted((action for actions in done.values() for action in actions), key=by_place)
        if shown:
            firsts = sorted((actions[0] for actions in done.values()), key=by_place)
            self._steps.add("applied", "one of its steps was carried out", *firsts)
        elif loads and not refusal and not required and (shown := self._work_after_choice(loads)):
            self._steps.add("applied", "it names no step to look for, and the work followed its choice", shown[0])
        if shown:
            self._verify(steps, done, shown)
        elif refusal:
            self._steps.add("declined", "the agent set it aside", refusal)
        left_out = tuple(step.text for step in required if step not in done) if shown else ()
        self._steps.calls = len(loads)
        use = self._steps.lifecycle(self._signs[0].name)
        completed = not left_out if shown and required else None
        return replace(use, declined=bool(refusal and not shown), completed=completed, left_out=left_out)

    def _record_mentions(self) -> set[int]:
        """Record what was said of the skill, and return the turns in which the user ruled it out."""
        vetoed = set()
        for event, sentence in _mentions(self._name, "skill", self._messages):
            who = "the user" if event.kind == "user" else "the agent"
            if _chooses(self._name, sentence) and (event.kind == "user" or event.name != "final" or self._was_loaded):
                self._chosen_turns.add(self._turn(event.id))
                self._steps.add("selected", f"{who} chose it", event)
            else:
                self._steps.add("mentioned", f"{who} named it", event)
                if event.kind == "user" and f"${self._name}" in sentence:
                    vetoed.add(self._turn(event.id))
        return vetoed - self._chosen_turns

    def _record_loads(self, vetoed: set[int]) -> list[SkillSign]:
        """Record the signs, and return those that put the skill's text before the agent."""
        loads = []
        for sign in self._signs:
            if sign.rung == "selected" and self._turn(sign.event) in vetoed:
                continue  # Codex loads the text for any `$name`, also in "don't use $name".
            self._steps.add(sign.rung, _RULES[sign.rung], sign)
            if sign.rung != "available":
                loads.append(sign)
                if sign.rung == "selected" or sign.path is None:
                    self._chosen_turns.add(self._turn(sign.event))
        authored = any(edit.path.lower().endswith(f"{self._name}/skill.md") for edit in self._work.edits)
        listed = {bare(sign.name) for sign in self._work.skills if sign.rung == "available"}
        is_subject = authored or (listed and self._name not in listed)  # It is being worked on, or merely studied.
        return [sign for sign in loads if not is_subject or self._turn(sign.event) in self._chosen_turns]

    def _refusal(self, load: SkillSign) -> StoredEvent | None:
        """The agent's statement, after loading the skill and in the same turn, that it will not use it."""
        replies = [e for e in self._messages if e.id > load.event and self._turn(e.id) == self._turn(load.event)]
        for number, event in enumerate(replies):
            for sentence in main_clauses(event.text):
                about_it = self._name in sentence or (number == 0 and re.search(r"(?i)\b(?:skill|it)\b", sentence))
                if about_it and _DECLINES.search(sentence) and not re.search(r"(?i)\bsteps?\b", sentence):
                    return event
        return None

    def _done(
        self, steps: Sequence[SkillStep], loads: list[SkillSign], refusal: StoredEvent | None
    ) -> dict[SkillStep, list[Action]]:
        """The actions that carried out each step.

        Everyday commands such as `git commit` would have been run anyway. They count only in a turn in which the
        skill was chosen or one of its own scripts or files was used, or where they make up all of its steps.
        After a refusal, only its own scripts or a new choice of it bring it back.
        """
        refused = self._turn(refusal.id) if refusal else -1
        later: list[Run | Edit] = [run for run in self._work.runs if run.ok is not False]
        later += self._work.edits
        later = [action for action in later if action.event > (refusal.id if refusal else loads[0].event)]
        found = {step: [action for action in later if _carries_out(action, step)] for step in steps}
        loaded = {self._turn(sign.event) for sign in loads}
        near = loaded | {turn + 1 for turn in loaded | self._chosen_turns}
        every = [action for actions in found.values() for action in actions]
        turns = self._chosen_turns | (near & {self._turn(a.event) for a in every if isinstance(a, Edit)})
        if len(steps) > 1 and all(any(self._turn(a.event) in loaded for a in actions) for actions in found.values()):
            turns |= loaded
        turns = {turn for turn in turns if turn > refused and not (refusal and turn not in self._chosen_turns)}
        turns |= {self._turn(action.event) for action in every if _is_specific_to_skill(action)}
        kept = {step: [a for a in actions if self._turn(a.event) in turns] for step, actions in found.items()}
        return {step: sorted(actions, key=by_place) for step, actions in kept.items() if actions}

    def _work_after_choice(self, loads: list[SkillSign]) -> list[Action]:
        actions: list[Action] = [*self._work.edits, *self._work.commits, *self._work.deliveries]
        actions = [a for a in actions if a.event > loads[0].event and self._turn(a.event) in self._chosen_turns]
        return sorted(actions, key=by_place)

    def _verify(self, steps: Sequence[SkillStep], done: dict[SkillStep, list[Action]], shown: list[Action]) -> None:
        turns = {self._turn(action.event) for action in shown}
        edits = [e for e in self._work.edits if self._turn(e.event) in turns and e.event >= self._signs[0].event]
        checks = {check.place: check for check in self._work.checks if self._turn(check.event) in turns}
        own = [action for step, actions in done.items() if step.verifies for action in actions]
        if not own:
            names_one = any(step.verifies and not step.optional for step in steps)
            found = verdict(_since_own_edit(edits, done), list(checks.values()))
            if found.verified and found.check and not names_one:
                self._steps.add("verified", found.rule, found.check)
            return
        last = max(own, key=by_place)
        passed = checks[last.place].passed if last.place in checks else isinstance(last, Run) and bool(last.ok)
        repeated = [r for r in self._work.runs if last.precedes(r) and self._turn(r.event) in turns and r.ok is False]
        relapsed = any(_carries_out(run, step) for run in repeated for step in done if step.verifies)
        work = [action for step, actions in done.items() if not step.verifies for action in actions]
        work += [edit for edit in edits if is_code(edit)]
        stale = any(last.precedes(action) and not _is_bookkeeping(action) for action in work)
        changed = any(action.precedes(last) for action in work) or all(step.verifies for step in steps)
        if passed and changed and not relapsed and not stale:
            self._steps.add("verified", "its own check passed after the last edit", last)


def _since_own_edit(edits: list[Edit], done: dict[SkillStep, list[Action]]) -> list[Edit]:
    """The edits from the first one that carried out a step. If none did, no check can verify the skill."""
    own = [action.place for actions in done.values() for action in actions if isinstance(action, Edit)]
    return [edit for edit in edits if own and edit.place >= min(own)]


def _carries_out(action: Run | Edit, step: SkillStep) -> bool:
    if isinstance(action, Edit):
        return any(paths.covers([path], action.path) or action.path.endswith(f"/{path}") for path in step.paths)
    if step.verifies and not step.commands:
        return bool((runner := recognise(action.words)) and runner.kind == "test")
    return any(_fits(action, words) for words in step.commands)


def _fits(run: Run, wanted: tuple[str, ...]) -> bool:
    """Whether the run is the command that a step names: the same script, or the same program and plain words."""
    if named := script(wanted):
        return bool(run.script) and program(run.script or "") == program(named)
    if program(wanted[0]) != program(run.words[0]):
        return False
    plain = [word for word in wanted[1:] if not re.search(r"^-|[ =|]|^[A-Z_]+$", word)][:2]
    return all(any(fnmatchcase(word, pattern) for word in run.words[1:]) or pattern == "*" for pattern in plain)


def _is_bookkeeping(action: Action) -> bool:
    """Whether it leaves what a check saw as it was: a commit, a tag, a note in the documentation."""
    if isinstance(action, Edit):
        return not is_code(action)
    return isinstance(action, Run) and action.name.startswith(("git ", "gh "))


def _is_specific_to_skill(action: Run | Edit) -> bool:
    """Whether the action is unusual enough to show that the skill was followed, unlike a test run or a commit."""
    if isinstance(action, Edit):
        return False
    runner = recognise(action.words)
    if runner and action.script:
        return bool(runner.topics) or runner.kind == "build"
    return not (runner or _is_bookkeeping(action))


def _tool(call: str) -> str | None:
    """`mcp__server` names no tool."""
    return None if _server(call) and call.rstrip("_").count("__") == 1 else call


def _server(call: str) -> str | None:
    return call.split("__")[1] if call.startswith("mcp__") else None


def _called(named: Callable[[str], str | None], noun: str, session: DerivedSession) -> Iterator[Lifecycle]:
    """The tools or the servers, whichever `named` reads from the name of a call."""
    found: dict[str, _Steps] = defaultdict(_Steps)
    for offer in session.work.offers:
        rule = "the agent fetched its definition" if offer.loaded else _RULES["available"]
        for name in filter(None, map(named, offer.names)):
            found[name].add("read" if offer.loaded else "available", rule, offer)
    for call in session.work.tools:
        if called := named(call.name):
            found[called].calls += 1
            found[called].failures += call.ok is False and not call.stopped
            if call.ok is False or call.pending:
                found[called].add("selected", "it was called, without success", call)
            else:
                found[called].add("applied", "a call returned without an error", call)
    for name, steps in found.items():
        for event, _ in _mentions(name, noun, session.messages):
            steps.add("mentioned", f"the {'user' if event.kind == 'user' else 'agent'} named it", event)
        yield steps.lifecycle(name)


def _merge(known: Lifecycle, later: Lifecycle) -> None:
    if _height(later) >= _height(known):
        known.state, known.declined = later.current, later.declined
        known.completed, known.left_out = later.completed, later.left_out
    known.transitions += [move for move in later.transitions if move.state != "available" or move.rule == CORRECTED]


def _height(lifecycle: Lifecycle) -> int:
    return LADDER.index(lifecycle.current) if lifecycle.current in LADDER else 0


_kind = partial(EntityKind, merge=_merge, per_project=False)
SKILL = _kind(name="skill", states=(*LADDER, "declined"), lifecycles=_skills, order=5)
TOOL = _kind(name="tool", states=LADDER, lifecycles=partial(_called, _tool, "tool"), order=6)
MCP_SERVER = _kind(name="mcp_server", states=LADDER, lifecycles=partial(_called, _server, "mcp|server"), order=7)
