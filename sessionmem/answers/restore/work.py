"""The lines about the work: deliveries, commits, files, checks, and what is left loose."""

import re
from collections.abc import Iterator

from sessionmem.answers.restore import checks
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import Quoter, fading
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.worktree import Worktree
from sessionmem.derive.work import Edit, is_outside, is_prose, pull_state

_MOST = 30  # of each sort, the latest
_MOST_READ = 10
_MOST_NAMES = 60
_NAMING = 60  # messages, and edits
_HASHES = 3  # older commits go by their subjects alone
_RUNNING = 3
_COMMAND_LENGTH = 200
_SUBJECT_LENGTH = 140
_LOOSE_FOR = 2  # requests, after which the user may well have dealt with an edit
_DELIVERIES = {
    "pull_request": ("pull request:", 26),
    "branch": ("branch:", 20),
    "push": ("pushed:", 10),
    "tag": ("tag:", 8),
}
_NAME = re.compile(r"`(?![0-9a-f]{7,40}`)([^`\s]{4,60})`")  # A hash may have been rewritten.
_CLEAN = re.compile(r"nothing (?:added )?to commit|\A(?:## .*+)?\s*\Z")


def lines(reader: PacketReader, quoter: Quoter, tree: Worktree | None) -> Iterator[Line]:
    """What git says of the working tree stands in for what the transcript lets one guess of it."""
    parts = (
        _deliveries(reader, quoter, tree),
        _commits(reader, quoter),
        _files(reader, quoter),
        _names(reader, quoter),
        checks.checks(reader, quoter),
        checks.ci(reader, quoter),
        checks.errors(reader, quoter),
        _loose_ends(reader, quoter, tree),
        _from_git(tree) if tree else (),
    )
    for rank, part in enumerate(parts, 2):
        for line in part:
            line.order = (rank, line.order[0])  # by kind, and after what is quoted under the same heading
            yield line


def _last_edits(reader: PacketReader) -> list[Edit]:
    """The last edit of each of the repository's files that was not taken back, oldest first.

    If the session's folder is not known, any file may be one of them.
    """
    standing = (edit for edit in reader.work.edits if not edit.reverted_by)
    kept = [edit for edit in standing if not (reader.session.cwd and is_outside(edit.path))]
    last = {path: edit for edit in kept for path in (edit.source if edit.change == "move" else None, edit.path) if path}
    deleted = {path: edit for path, edit in last.items() if edit.change == "delete"}

    def went_with_folder(edit: Edit) -> bool:
        folders = (edit.path[:end] for end, mark in enumerate(edit.path[:1000]) if mark == "/")
        return any(folder in deleted and edit.precedes(deleted[folder]) for folder in folders)

    own = {edit.path for edit in reader.work.edits if edit.change != "delete"}
    last_run = max(map(reader.position, reader.work.runs), default=None)

    def may_be_back(edit: Edit) -> bool:
        """What `rm` clears away is often what a later command makes anew, such as a build or a clone."""
        is_cleared = edit.change == "delete" and edit.via == "file" and edit.path not in own
        return is_cleared and last_run is not None and last_run > reader.position(edit)

    return [edit for edit in kept if edit is last[edit.path] and not (went_with_folder(edit) or may_be_back(edit))]


def _deliveries(reader: PacketReader, quoter: Quoter, tree: Worktree | None) -> Iterator[Line]:
    work = reader.work
    own = (one for one in work.deliveries if not is_outside(one.folder) and not (one.subagent and one.kind == "branch"))
    latest = {delivery.kind: delivery for delivery in own}
    for kind, delivery in latest.items():
        later = [c for c in work.commits if reader.position(c) > reader.position(delivery) and not is_outside(c.folder)]
        seen = [one for one in work.sightings if one.current and reader.position(one) > reader.position(delivery)]
        branches = {*(commit.branch for commit in later[-1:]), *(one.current for one in seen[-1:])}
        moves = (one for one in work.moves if one.how == "switch" and reader.position(one) > reader.position(delivery))
        branches |= {move.branch for move in list(moves)[-1:]}
        if not delivery.name or (kind == "branch" and (tree or branches - {None, delivery.name})):
            continue
        lead, value = _DELIVERIES[kind]
        lead = "pushed, before later commits:" if kind == "push" and later else lead
        state = pull_state(step.state for step in work.pulls if delivery.name.endswith(f"/pull/{step.number}"))
        lead = f"pull request, {state}:" if state in ("merged", "closed") else lead
        yield quoter.fact("work", lead, delivery.name, delivery.ref, value)


def _commits(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    """Those that still stand. A hash that was rewritten is given only if the new one was seen."""
    known = (commit.so_far(reader.holds) for commit in reader.work.commits)
    commits = [c for c in known if c.certain and c.stands and (c.hash or c.subject) and not is_outside(c.folder)]
    commits = list({commit.last_hash or commit.place: commit for commit in commits}.values())  # A copy counts once.
    for back, commit in enumerate(reversed(commits[-_MOST:])):
        name = (commit.rewrites[-1].hash if commit.rewrites else commit.hash) or ""
        subject = quoter.verbatim(commit.last_subject, _SUBJECT_LENGTH)
        text = f"{name[:7] * (back < _HASHES or not commit.subject)} {subject}"
        if text.strip():
            yield quoter.fact("work", "committed:", text, commit.ref, 32 * fading(back, 1, 0.15), listed=True)


def _files(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    changed = _last_edits(reader)
    added = {edit.path for edit in reader.work.edits if not edit.reverted_by and edit.change == "add"}
    for back, edit in enumerate(reversed(changed[-_MOST:])):
        lead = "deleted:" if edit.change == "delete" else "changed:"
        value = 10 * fading(back, 4, 0.25) + (5 if edit.path in added else 0)
        yield quoter.fact("work", lead, edit.path, edit.ref, value, listed=True)
    paths = {edit.path for edit in changed}
    read = {read.path: read for read in reversed(reader.work.reads) if read.path not in paths}
    for back, entry in enumerate(list(read.values())[:_MOST_READ]):
        value = 7 * fading(back, 8) * fading(reader.age(entry.ref), 1)
        yield quoter.fact("work", "already read:", entry.path, entry.ref, value, listed=True)


def _names(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    """The code names in the latest messages. They lead back into the code, whatever became of the words around them."""
    messages = reader.latest(lambda row: row.kind in ("user", "assistant"), _NAMING)
    said = {name: event for event in messages for name in _NAME.findall(event.text)}
    changes = [("\n".join(edit.added), "\n".join(edit.removed)) for edit in reversed(reader.work.edits[-_NAMING:])]
    for back, name in enumerate(sorted(said, key=lambda name: -reader.order(said[name].ref))[:_MOST_NAMES]):
        if not next((name in added for added, removed in changes if name in added or name in removed), True):
            continue  # The last edit to touch it took it out.
        line = quoter.fact("work", "mentioned lately:", name, said[name].ref, 4 * fading(back, 30, 0.3), listed=True)
        line.spare = True
        yield line


def _loose_ends(reader: PacketReader, quoter: Quoter, tree: Worktree | None) -> Iterator[Line]:
    loose = [e for e in _last_edits(reader) if tree.is_dirty(e.path)] if tree else _not_seen_committed(reader)
    if not tree and any(not is_outside(commit.folder) for commit in reader.work.commits):
        for back, edit in enumerate(reversed(loose[-_MOST:])):
            yield quoter.fact("open", "edited, no commit seen:", edit.path, edit.ref, 14 * fading(back, 4), listed=True)
    tried = (*[check for check in reader.work.checks if check.kind != "ci"][-1:], *reader.work.commits[-1:])
    unchecked = [
        edit
        for edit in loose
        if edit.change != "delete"
        and not is_prose(edit.path)
        and all(reader.position(edit) > reader.position(action) for action in tried)
    ]
    for back, edit in enumerate(reversed(unchecked[-_MOST:] if reader.work.checks else [])):
        if not reader.delegated_after(edit.ref):
            value = 22 * fading(back, 2)
            yield quoter.fact("open", "edited, no check seen since:", edit.path, edit.ref, value, listed=True)
    running = [event for event in reader.recent if event.pending and event.kind == "command"]
    for event in (event for event in running[-_RUNNING:] if not reader.age(event.ref)):
        command = f"`{quoter.verbatim(event.call, _COMMAND_LENGTH)}`"
        yield quoter.fact("open", "started, no end seen:", command, event.ref, 36)


def _not_seen_committed(reader: PacketReader) -> list[Edit]:
    """The recent edits after which came no commit, no push, no other agent's work, and no sight of a clean tree."""
    work = reader.work
    edits = [e for e in _last_edits(reader) if not e.committed_in and reader.age(e.ref) <= _LOOSE_FOR]
    ends = [reader.position(one) for one in (*work.commits, *(d for d in work.deliveries if d.kind != "branch"))]
    ends += [
        (reader.order(event.ref), 0)
        for event in reader.recent
        if event.kind == "command" and event.ok and event.call.startswith("git status") and _CLEAN.search(event.output)
    ]
    last = max(ends, default=None)
    return [e for e in edits if (last is None or reader.position(e) > last) and not reader.delegated_after(e.ref)]


def _from_git(tree: Worktree) -> Iterator[Line]:
    state = "" if tree.changed or tree.untracked else "; nothing to commit"
    yield Line("work", tree.position + state, "", 45, (0, 0), "git says now:", quoted=False)
    for name, paths, value in (("not committed", tree.changed, 30), ("untracked", tree.untracked, 12)):
        lead = f"git says now, {name} ({len(paths)}):"
        for place, path in enumerate(paths[:_MOST]):
            text = " ".join(path.split())
            yield Line("work", text, "", value * fading(place, 4), (1, 0), lead, listed=True, quoted=False)
