"""Applying importers' items to the store, inside the caller's transaction, and taking an owner's rows out again.

The result does not depend on how the items are split into transactions, so catching up equals rebuilding.
"""

import os
from typing import Any

import msgspec

from sessionmem.derive.echoes import is_echo
from sessionmem.importers.protocol import Draft, Drop, SessionDraft, Spill, Undo, Usage
from sessionmem.masking import mask
from sessionmem.model import Note, Scope
from sessionmem.store import copies, outline, rows
from sessionmem.store.database import LISTED, Database, listed
from sessionmem.store.marks import Marks, Shown
from sessionmem.store.reader import Store
from sessionmem.text.decoding import well_formed

# The bits of `events.undone`: what the last draft said, and what a rollback or revert said about its position.
_UNDONE_DRAFT, _UNDONE_POSITION = 1, 2
_PENDING_DRAFTS = 2000
_LARGEST = (1 << 63) - 1
_FIELDS = (
    "ordinal, stream, kind, name, time, text, ok, exit_code, inherited, undone, echo, cwd, revision, shared, spill"
)
_INSERT = f"INSERT INTO events ({_FIELDS}, extra, rev, ref, session, part) VALUES ({', '.join('?' * 20)})"
_UPDATE = f"UPDATE events SET ({_FIELDS}, extra, rev) = ({', '.join('?' * 17)}) WHERE id = ?"
_SESSION_FIELDS = ("producer", "parent", "relation", "title", "started", "cwd", "repository", "project", "branch")
_SESSION_FIELDS_TOO = ("commit", "model", "fork_part", "fork_ordinal")

_Cuts = dict[int, list[tuple[tuple[str, int], str]]]  # by session: from a part and ordinal, up to another part

_OF_STREAMS = ("spans", "files", "holdings", "faults")
_OF_SESSIONS = ("events", "episodes", "cuts", "spills", "usage", "marks")


class Writer:
    """Collects one transaction's changes. `finish` must be called before the commit."""

    def __init__(self, database: Database) -> None:
        self._database, self._db = database, database.connection
        self._rev = self._first_rev = int(database.get("rev", 0))
        self._drafts: dict[tuple[str, str], Draft] = {}
        self._usage: dict[tuple[str, str], Usage] = {}
        self._removals: dict[tuple[str, str], Undo] = {}  # by session and part. Each one covers those before it
        self._sessions: dict[str, int] = {}
        self._folders: dict[str, int] = {}
        self._pending: dict[int, outline.PendingChange] = {}
        self._marks = Marks(database)
        self._scope, self._owner, self._stream = Scope(), 0, 0
        self.texts: rows.Texts = {}
        self.grown: dict[int, int] = {}
        """The session of each event that is new or changed, by the event's id."""

    def use(self, scope: Scope, stream: int) -> None:
        """Say where the next items come from."""
        if stream == self._stream:
            return
        self._leave_stream()
        self._db.execute("INSERT OR IGNORE INTO owners VALUES (NULL, ?, ?, 0)", (scope.tenant, scope.user))
        self._owner = Store(self._database, scope).owner
        self._scope, self._stream, self._sessions = scope, stream, {}

    def add(self, item: Draft | SessionDraft | Undo | Drop | Spill | Usage | Shown) -> None:
        if isinstance(item, Draft):
            earlier = self._drafts.get((item.session, item.key))
            if earlier is None and len(self._drafts) >= _PENDING_DRAFTS:
                self._flush()
            if earlier is None or earlier.revision <= item.revision:
                self._drafts[item.session, item.key] = item
        elif isinstance(item, Usage):
            self._usage[item.session, item.key] = item
        elif isinstance(item, Shown):
            self._marks.add(self._session(item.session), item)
        elif isinstance(item, SessionDraft):
            self._describe(item)
        elif isinstance(item, Undo) and item.before:
            last = self._removals.get((item.session, item.part), item)
            self._removals[item.session, item.part] = max(item, last, key=lambda undo: undo.before or "")
        else:
            self._flush()
            if isinstance(item, Undo):
                self._undo(item)
            elif isinstance(item, Drop):
                self._drop(item)
            else:
                self._spill(item)

    def add_note(self, note: Note, record: int) -> None:
        added = self._db.execute(
            "INSERT OR IGNORE INTO notes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
            (
                *(note.id, self._owner, self._scope.agent, note.kind, note.subject, note.time, note.author),
                *(msgspec.json.encode(_masked(note.body)), self._stream, record),
            ),
        )
        if added.rowcount:
            outline.count_change(self._db, "notes", added.lastrowid or 0)

    def finish(self) -> None:
        self._leave_stream()
        self._settle_copies()
        for session, change in self._pending.items():
            outline.update(self._db, session, change, self._first_rev, self._next_rev)
        self._marks.save()
        for session in sorted(self._pending):
            outline.count_change(self._db, "sessions", session)
        self._database.set("rev", self._rev)

    # Events

    def _leave_stream(self) -> None:
        self._flush()
        for undo in self._removals.values():
            self._undo(undo)
        self._removals.clear()

    def _flush(self) -> None:
        self._db.executemany(
            f"""INSERT INTO usage VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8,
                    {copies.FOUND} * EXISTS (SELECT 1 FROM usage WHERE shared = ?8))
                ON CONFLICT (session, key) DO UPDATE SET (time, model, input, cached, output) = (?3, ?4, ?5, ?6, ?7)""",
            [self._usage_row(usage) for usage in self._usage.values()],
        )
        self._usage.clear()
        drafts = {self._ref(*name): draft for name, draft in self._drafts.items()}
        self._drafts.clear()
        if not drafts:
            return
        sql = f"SELECT ref, id, part, episode, {_FIELDS}, extra FROM events WHERE ref {LISTED}"
        stored = {row[0]: row for row in self._db.execute(sql, (listed(drafts),))}
        cuts = self._cuts(drafts)
        for ref, draft in drafts.items():
            self._write(ref, draft, stored.get(ref), cuts)

    def _usage_row(self, usage: Usage) -> tuple[object, ...]:
        session, shared = self._session(usage.session), self._shared(usage.key if usage.shared else None)
        tokens = map(_bounded, (usage.input, usage.cached, usage.output))
        return session, well_formed(usage.key), usage.time, _well_formed(usage.model), *tokens, shared

    def _write(self, ref: int, draft: Draft, old: tuple[Any, ...] | None, cuts: _Cuts) -> None:
        if old and old[16] > draft.revision:
            return
        if old and draft.pending and old[5] != self._stream and not rows.unpack_extra(old[19]).pending:
            return  # A shortened version of the source must not take away a result that an earlier one held.
        session, part, ordinal = self._session(draft.session), well_formed(draft.part), _bounded(draft.ordinal)
        undone = _UNDONE_DRAFT if draft.undone else 0
        if any(cut <= (part, ordinal) and part < by for cut, by in cuts.get(session, ())):
            undone |= _UNDONE_POSITION
        elif old and old[5] == self._stream:
            undone |= old[13] & _UNDONE_POSITION
        shared = self._shared(draft.shared_id)
        if draft.inherited or shared is None:
            inherited = copies.DECLARED * draft.inherited
        elif old and old[17] == shared and old[12] != copies.DECLARED:
            inherited = old[12]
        else:
            inherited = copies.meet(self._db, shared, session, old[1] if old else _LARGEST)
        output = (draft.spill and self._spilled(session, draft.spill)) or draft.output
        echo = is_echo(draft.kind, draft.name, draft.text, output)
        values = (
            *(ordinal, self._stream, draft.kind, _well_formed(draft.name), draft.time, self._text(draft.text, output)),
            *(draft.ok and 1, draft.exit_code and _bounded(draft.exit_code), inherited, undone, int(echo)),
            *(self._folder(draft.cwd), draft.revision, shared, _well_formed(draft.spill), _extra(draft)),
        )
        change = self._pending[session]
        if old is None:
            number = self._db.execute(_INSERT, (*values, self._next_rev(), ref, session, part)).lastrowid or 0
            change.cut_from(part, number)
            self.grown[number] = session
        elif values != old[4:]:
            self._db.execute(_UPDATE, (*values, self._next_rev(), old[1]))
            change.episodes.add(old[3])
            if values[2:12] != old[6:16]:
                self.grown[old[1]] = session
                if {draft.kind, old[6]} - {"command", "edit", "tool"} or inherited != old[12]:
                    change.cut_from(old[2], old[1])

    def _cuts(self, drafts: dict[int, Draft]) -> _Cuts:
        sessions = [self._session(name) for name in dict.fromkeys(draft.session for draft in drafts.values())]
        sql = f"SELECT session, part, start, until FROM cuts WHERE session {LISTED}"
        cuts: _Cuts = {}
        for session, part, start, until in self._db.execute(sql, (listed(sessions),)):
            cuts.setdefault(session, []).append(((part, start), until))
        return cuts

    def _shared(self, name: str | None) -> int | None:
        """The same on every machine, so that pooled exports can tell copies."""
        return rows.digest(_bytes(f"{self._scope.tenant}\0{self._scope.user}\0{name}")) if name else None

    def _settle_copies(self) -> None:
        sql = "UPDATE events SET inherited = ?, rev = ? WHERE id = ? RETURNING session, part, episode"
        for number, inherited in copies.settle(self._db, self._pending):
            [(session, part, episode)] = self._db.execute(sql, (inherited, self._next_rev(), number)).fetchall()
            change = self._pending.setdefault(session, outline.PendingChange())
            change.cut_from(part, number)
            change.episodes.add(episode)

    def _text(self, call: str, output: str) -> int:
        """The row that holds this text."""
        digest, packed = self.texts.get((call, output)) or (rows.text_digest(call, output), None)
        if found := self._db.execute("SELECT id FROM texts WHERE digest = ?", (digest,)).fetchone():
            return int(found[0])
        sql = "INSERT INTO texts VALUES (NULL, ?, ?, ?)"
        return self._db.execute(sql, (digest, *(packed or rows.packed(call, output)))).lastrowid or 0

    def _folder(self, value: str | None) -> int | None:
        if value is not None and value not in self._folders:
            self._db.execute("INSERT OR IGNORE INTO folders VALUES (NULL, ?)", (well_formed(value),))
            sql = "SELECT id FROM folders WHERE value = ?"
            self._folders[value] = self._db.execute(sql, (well_formed(value),)).fetchone()[0]
        return None if value is None else self._folders[value]

    def _undo(self, undo: Undo) -> None:
        session, part = self._session(undo.session), well_formed(undo.part)
        where: str
        parameters: tuple[object, ...]
        refs = listed(self._ref(undo.session, key) for key in undo.keys or ())
        if undo.before:
            where = f"session = ? AND part = ? AND stream != ? AND time < ? AND revision <= ? AND NOT ref {LISTED}"
            bit, parameters = _UNDONE_POSITION, (session, part, self._stream, undo.before, undo.revision, refs)
        elif undo.keys is not None:
            bit, where, parameters = _UNDONE_DRAFT, f"ref {LISTED}", (refs,)
        elif undo.stop is not None:
            bit, where = _UNDONE_POSITION, "session = ? AND stream = ? AND ordinal >= ? AND ordinal < ?"
            parameters = (session, self._stream, _bounded(undo.start), _bounded(undo.stop))
        else:
            bit, where = _UNDONE_POSITION, "session = ? AND (part, ordinal) >= (?, ?) AND part < ?"
            parameters = (session, part, _bounded(undo.start), well_formed(undo.until or f"{part} "))
            self._db.execute("INSERT OR IGNORE INTO cuts VALUES (?, ?, ?, ?)", parameters)
        sql = f"SELECT id, episode FROM events WHERE {where} AND undone & {bit} = {bit * undo.redo}"
        for number, episode in self._db.execute(sql, parameters).fetchall():
            sql = "UPDATE events SET undone = undone + ?, rev = ? WHERE id = ?"
            self._db.execute(sql, (-bit if undo.redo else bit, self._next_rev(), number))
            self._pending[session].episodes.add(episode)

    def _drop(self, drop: Drop) -> None:
        ref = self._ref(drop.session, drop.key)
        for number, part, episode in self._db.execute(
            "DELETE FROM events WHERE ref = ? RETURNING id, part, episode", (ref,)
        ).fetchall():
            self._db.execute("INSERT INTO removed VALUES (?, ?)", (self._next_rev(), number))
            change = self._pending[self._session(drop.session)]
            change.cut_from(part, number)
            change.episodes.add(episode)
            self.grown.pop(number, None)

    def _spill(self, spill: Spill) -> None:
        session, name = self._session(spill.session), well_formed(spill.name)
        self._db.execute("INSERT OR REPLACE INTO spills VALUES (?, ?, ?)", (session, name, self._text(spill.text, "")))
        sql = """SELECT e.id, e.session, e.episode, e.text, t.body, t.call_length
                 FROM sessions s JOIN events e ON e.session = s.id JOIN texts t ON t.id = e.text
                 WHERE s.owner = ?1 AND (s.id = ?2 OR s.parent = ?3) AND e.spill = ?4"""
        found = self._db.execute(sql, (self._owner, session, well_formed(spill.session), name)).fetchall()
        for number, holder, episode, old, body, call_length in found:
            text = self._text(rows.unpack_text(body)[:call_length], self._spilled(session, name))
            if text != old:
                self._db.execute("UPDATE events SET text = ?, rev = ? WHERE id = ?", (text, self._next_rev(), number))
                self._pending.setdefault(holder, outline.PendingChange()).episodes.add(episode)
                self.grown[number] = holder

    def _spilled(self, session: int, name: str) -> str:
        """The spilled output of that name, kept with the session or, for a subagent, with its parent."""
        sql = """SELECT t.body FROM spills p JOIN texts t ON t.id = p.text WHERE p.name = ?2 AND p.session IN (
                     ?1, (SELECT b.id FROM sessions a JOIN sessions b ON b.owner = a.owner AND b.name = a.parent
                          WHERE a.id = ?1))"""
        found = self._db.execute(sql, (session, well_formed(name))).fetchone()
        return rows.unpack_text(found[0]) if found else ""

    # Sessions

    def _session(self, name: str) -> int:
        if name not in self._sessions:
            key = (self._owner, well_formed(name))
            self._db.execute("INSERT OR IGNORE INTO sessions (owner, name) VALUES (?, ?)", key)
            number = self._db.execute("SELECT id FROM sessions WHERE owner = ? AND name = ?", key).fetchone()[0]
            self._db.execute("INSERT OR IGNORE INTO holdings VALUES (?, ?)", (number, self._stream))
            self._sessions[name] = number
            self._pending.setdefault(number, outline.PendingChange())
        return self._sessions[name]

    def _describe(self, draft: SessionDraft) -> None:
        """A draft of an older revision only fills gaps."""
        columns: list[str] = []
        values: list[object] = []
        for field in (*_SESSION_FIELDS, *_SESSION_FIELDS_TOO):
            if (value := getattr(draft, field)) is not None:
                column = '"given_project"' if field == "project" else f'"{field}"'
                columns.append(
                    f"{column} = iif(revision > ?1, coalesce({column}, ?{len(values) + 3}), ?{len(values) + 3})"
                )
                values.append(
                    _bounded(value) if isinstance(value, int) else outline.stored_field(field, well_formed(value))
                )
        sql = f"UPDATE sessions SET {', '.join([*columns, 'revision = max(revision, ?1)'])} WHERE id = ?2"
        self._db.execute(sql, (draft.revision, self._session(draft.id), *values))
        self._marks.describe(self._session(draft.id), draft)

    def _ref(self, session: str, key: str) -> int:
        return rows.ref_number(self._scope.tenant, self._scope.user, session, key)

    def _next_rev(self) -> int:
        self._rev += 1
        return self._rev


def _extra(draft: Draft) -> bytes:
    files = [well_formed(path) for path in draft.files]
    locator, speaker = _well_formed(draft.locator), _well_formed(draft.speaker)
    return rows.pack(rows.Extra(draft.records, draft.lines, draft.ended, files, draft.pending, locator, speaker))


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _well_formed(text: str | None) -> str | None:
    return text and well_formed(text)


def _bounded(number: int) -> int:
    return number if -_LARGEST < number < _LARGEST else max(-_LARGEST, min(number, _LARGEST))


def remove_owner(store: Store) -> None:
    """Delete the owner's rows, and what only they used. Row numbers may come again, so a new epoch begins.

    Until the caller sets the generation again, the store counts as another log's, and a crash has it made anew.
    """
    scope, owner = (store.scope.tenant, store.scope.user), store.owner
    with store.database.transaction() as db:
        for table in _OF_STREAMS:
            db.execute(
                f"DELETE FROM {table} WHERE stream IN (SELECT id FROM streams WHERE (tenant, user) = (?, ?))", scope
            )
        for table in _OF_SESSIONS:
            db.execute(f"DELETE FROM {table} WHERE session IN (SELECT id FROM sessions WHERE owner = ?)", (owner,))
        db.execute("DELETE FROM copies WHERE first IN (SELECT id FROM sessions WHERE owner = ?)", (owner,))
        db.execute("DELETE FROM streams WHERE (tenant, user) = (?, ?)", scope)
        db.execute("DELETE FROM sessions WHERE owner = ?", (owner,))
        db.execute("DELETE FROM notes WHERE owner = ?", (owner,))
        db.execute("DELETE FROM owners WHERE id = ?", (owner,))
        db.execute("DELETE FROM texts WHERE id NOT IN (SELECT text FROM events UNION ALL SELECT text FROM spills)")
        db.execute("DELETE FROM folders WHERE id NOT IN (SELECT cwd FROM events WHERE cwd IS NOT NULL)")
        db.execute("DELETE FROM seen")
        db.execute("DELETE FROM removed")
        db.execute("DELETE FROM meta WHERE key = 'settled'")
        store.database.set("generation", "")
        store.database.set("epoch", os.urandom(8).hex())
    store.database.scrub()
