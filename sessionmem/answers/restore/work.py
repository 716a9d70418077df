"""The lines about the work: commits, files, checks, errors, the plan, running commands and late results."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from sessionmem.answers.restore.packet import Line, Quoter, Section, fading
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.work import Check, Commit, Edit, is_outside, is_prose
from sessionmem.model import StoredEvent
from sessionmem.text import prose
from sessionmem.text.passages import passage

_MOST = 30  # of each sort, the latest
_CHECKS = 8
_HASHES = 3  # older commits go by their subjects alone
_RUNNING = 3
_COMMAND_LENGTH = 200
_DETAIL_LENGTH = 140
_COMPILERS = ("go", "cargo", "dotnet", "swift", "zig")
_OUTCOMES = {
    "passed": "passed:",
    "failed": "FAILED:",
    "masked": "result hidden:",
    "skipped": "ran no test:",
    "unknown": "result unknown:",
}
_DELIVERIES = {
    "pull_request": ("pull request:", 26),
    "branch": ("branch:", 20),
    "push": ("pushed:", 10),
    "tag": ("tag:", 8),
}
_PLAN_STEPS = {"[>]": ("plan, in progress:", 70), "[ ]": ("plan, to do:", 50), "[x]": ("plan, done:", 12)}
_MOST_RESULTS = 4
_RESULT_LENGTH = 240
_SCANNED = 60_000  # characters of an output
_SENTENCE = 10  # words; a JSON string with fewer is a value, not somebody's writing
_NOT_RESULTS = ("plan", "read", "script", "skill")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_MARKUP = re.compile(r"<details>.*?(?:</details>|\Z)|<[^<>\n]*>|!\[[^\]\n]*\]|\(?https?://\S+", re.DOTALL)


def lines(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    for rank, part in enumerate((_deliveries, _files, _checks, _errors, _loose_ends, _plan), 1):
        for line in part(reader, quoter):
            line.order = (rank, line.order[0])  # by kind, and after what is quoted in the same section
            yield line


def _last_edits(reader: PacketReader) -> list[Edit]:
    """The last edit of each of the repository's files that was not taken back, oldest first."""
    kept = [edit for edit in reader.work.edits if not edit.reverted_by and not is_outside(edit.path)]
    last = {edit.path: edit for edit in kept}
    return [edit for edit in kept if edit is last[edit.path]]


def _deliveries(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    latest = {delivery.kind: delivery for delivery in reader.work.deliveries if delivery.name}
    for delivery in latest.values():
        lead, value = _DELIVERIES[delivery.kind]
        yield quoter.fact("work", lead, delivery.name, delivery.ref, value)
    commits: list[Commit] = []
    for commit in reader.work.commits:
        if commit.via == "amend" and commits:
            amended = commits.pop()
            commit = replace(commit, message=commit.message or amended.message)
        if commit.certain and (commit.hash or commit.subject) and not is_outside(commit.folder):
            commits.append(commit)
    for back, commit in enumerate(reversed(commits[-_MOST:])):
        name = (commit.hash or "")[:7] if back < _HASHES or not commit.subject else ""
        text = f"{name} {prose.tidy(commit.subject, _DETAIL_LENGTH)}"
        yield quoter.fact("work", "committed:", text, commit.ref, 32 * fading(back, 1, 0.15), listed=True)


def _files(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    changed = _last_edits(reader)
    added = {edit.path for edit in reader.work.edits if not edit.reverted_by and edit.change == "add"}
    for back, edit in enumerate(reversed(changed[-_MOST:])):
        lead = "deleted:" if edit.change == "delete" else "changed:"
        value = 10 * fading(back, 4) + (5 if edit.path in added else 0)
        yield quoter.fact("work", lead, edit.path, edit.ref, value, listed=True)
    paths = {edit.path for edit in changed}
    read = {read.path: read for read in reversed(reader.work.reads) if read.path not in paths}
    for back, entry in enumerate(list(read.values())[:_MOST]):
        value = 7 * fading(back, 5) * fading(reader.age(entry.ref), 1)
        yield quoter.fact("work", "already read:", entry.path, entry.ref, value, listed=True)


def _checks(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    """The last run of each check, with the command line as it was typed: its variables may be why it works."""
    latest: dict[tuple[str, str], Check] = {}
    for check in reversed(reader.work.checks):
        if check.outcome != "running" and not any(_supersedes(later, check) for later in latest.values()):
            latest.setdefault((check.folder, check.command), check)
    seen: Counter[str] = Counter()
    last_edit = max((reader.order(edit.ref) for edit in _last_edits(reader)), default=-1)
    newest = min((reader.age(check.ref) for check in latest.values()), default=0)
    for back, check in enumerate(list(latest.values())[:_CHECKS]):
        value = (60 if not check.passed and back == 0 else 26) * fading(back, 5) * fading(seen[check.runner], 2)
        value *= fading(reader.age(check.ref) - newest, 4)
        seen[check.runner] += 1
        text = f"`{_typed(reader, quoter, check)}`"
        if detail := "" if check.passed else " ".join((check.summary or check.rule, *check.failures[:3])):
            text += f" → {prose.tidy(detail, _DETAIL_LENGTH)}"
        edited = check.outcome == "failed" and last_edit > reader.order(check.ref)
        lead = "FAILED, before later edits:" if edited else _OUTCOMES[check.outcome]
        yield quoter.fact("work", lead, text, check.ref, value)


def _typed(reader: PacketReader, quoter: Quoter, check: Check) -> str:
    event = reader.event(check.ref)
    line = quoter.local(event.call.replace(f"cd {event.cwd} && ", "", 1))
    if len(line) <= _COMMAND_LENGTH and sum(other.ref == check.ref for other in reader.work.checks) == 1:
        return line
    start = line.find(check.command)
    before = re.split(r"&&|\|\||[;|]", line[: max(start, 0)])[-1][-_DETAIL_LENGTH:]
    folder = f"cd {check.folder} && " if check.folder not in ("", ".") else ""
    return (folder + (before + check.command).strip())[:_COMMAND_LENGTH]


def _errors(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    """Errors that are unresolved in the present turn, and those that keep coming back."""
    errors = [error for error in reader.work.errors if error.source in ("command", "tool")]
    times = Counter(error.signature for error in errors)
    for error in list({error.signature: error for error in errors}.values())[-_MOST:]:
        age, repeats = reader.age(error.ref), times[error.signature]
        message = prose.tidy(quoter.local(error.message), _DETAIL_LENGTH)
        text = f"`{prose.tidy(error.command, 80)}` → {message}"
        if repeats > 1:
            value = min(4 * repeats, 24) * fading(age, 4)
            yield quoter.fact("failed", f"{repeats} times:", text, error.ref, value)
        elif not error.resolved_by and age == 0:
            yield quoter.fact("failed", "error:", text, error.ref, 10)


def _loose_ends(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    order, changed = reader.order, _last_edits(reader)
    checked = max(((order(c.ref), c.step) for c in reader.work.checks if c.outcome != "running"), default=None)
    unchecked = [e for e in changed if not is_prose(e.path)]
    unchecked = [e for e in unchecked if checked is None or (order(e.ref), e.step) > checked]
    for back, edit in enumerate(reversed(unchecked[-_MOST:])):
        yield quoter.fact("open", "edited, not checked since:", edit.path, edit.ref, 24 * fading(back, 2), listed=True)
    committed = max((order(commit.ref) for commit in reader.work.commits), default=None)
    loose = [e for e in changed if committed is not None and not e.committed_in and order(e.ref) > committed]
    for back, edit in enumerate(reversed(loose[-_MOST:])):
        yield quoter.fact("open", "not committed:", edit.path, edit.ref, 12 * fading(back, 2), listed=True)
    running = [event for event in reader.recent if event.pending and event.kind == "command"]
    for event in running[-_RUNNING:]:
        value = 36 * fading(reader.age(event.ref), 0.3)
        command = f"`{prose.tidy(event.call, _COMMAND_LENGTH)}`"
        yield quoter.fact("open", "started, no result yet:", command, event.ref, value)


def _plan(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    for plan in reader.latest(lambda row: row.kind == "tool" and row.name == "plan", 1):
        weight = fading(reader.age(plan.ref), 3)
        for place, step in enumerate(plan.call.splitlines()[:_MOST]):
            if step[:3] in _PLAN_STEPS:
                lead, value = _PLAN_STEPS[step[:3]]
                section: Section = "work" if step.startswith("[x]") else "open"
                text = prose.tidy(step[3:])
                yield quoter.fact(section, lead, text, plan.ref, value * weight * fading(place, 10))


def _supersedes(later: Check, earlier: Check) -> bool:
    """Whether a later pass makes an earlier run that did not pass irrelevant. `go test` also builds."""
    folders = tuple(target.rstrip("./") for target in later.targets)
    within = not folders or "" in folders or any(target.startswith(folders) for target in earlier.targets)
    selects = not later.filters or not set(later.filters).isdisjoint(earlier.filters)
    builds = (later.kind, earlier.kind) == ("test", "build") and later.runner.split()[0] == earlier.runner.split()[0]
    same = later.runner == earlier.runner or (builds and later.runner.split()[0] in _COMPILERS)
    return later.passed and not earlier.passed and same and within and selects


def late_results(reader: PacketReader, quoter: Quoter, topic: frozenset[str]) -> Iterator[Line]:
    """The results that came after the agent last spoke, and so are in none of its words."""
    about = " ".join(sorted(topic))
    for event in _unread(reader)[-_MOST_RESULTS:]:
        lead = f"ran `{prose.tidy(quoter.local(event.call[:1000]), 100)}` →"
        written = _json_texts(event.output)[-_MOST_RESULTS:]
        for back, text in enumerate(reversed(written)):
            yield quoter.fact("progress", lead, text, event.ref, 30 * fading(back, 3))
        if not written:
            yield quoter.fact("progress", lead, passage(event.output[:_SCANNED], about, _RESULT_LENGTH), event.ref, 9)


def _unread(reader: PacketReader) -> list[StoredEvent]:
    """The calls since the last message, except those that the packet reports as work."""
    work = reader.work
    known = {action.ref for action in (*work.reads, *work.checks, *work.commits, *work.edits)}
    unread: list[StoredEvent] = []
    for event in reader.recent:
        if event.kind in ("assistant", "user"):
            unread.clear()
        elif event.kind in ("command", "tool") and event.name not in _NOT_RESULTS and event.output.strip():
            unread.append(event)
    return [event for event in unread if event.ref not in known]


def _json_texts(output: str) -> list[str]:
    """The beginning of each piece of prose inside a JSON reply, such as a review's comments."""
    if not output.lstrip().startswith(("{", "[{")):
        return []
    found = []
    for match in _JSON_STRING.finditer(output[:_SCANNED]):
        if match[0].count(" ") >= _SENTENCE and not match[0].startswith('"@@'):
            text = prose.without_code(match[0][1:-1].replace("\\r", "").replace("\\n", "\n").replace('\\"', '"'))
            found.append(prose.tidy(_MARKUP.sub(" ", text), _RESULT_LENGTH * 3 // 2))
    return [text for text in dict.fromkeys(found) if prose.length(text) >= _SENTENCE]
