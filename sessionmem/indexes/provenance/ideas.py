"""Storing what became of ideas. A project's are settled again when its mentions, its pins or its deeds change."""

from collections.abc import Iterator, Sequence

import msgspec

from sessionmem.derive import grouped
from sessionmem.derive.corrections import CORRECTED, Corrections
from sessionmem.derive.entities import Lifecycle
from sessionmem.derive.ideas import OPEN, Deed, Mention
from sessionmem.derive.ideas.settling import settle
from sessionmem.derive.work import Transition
from sessionmem.indexes.provenance.tables import pack, unpack
from sessionmem.model import Session
from sessionmem.store import LISTED, Database, Store, listed
from sessionmem.store.pins import Pin, pins
from sessionmem.store.rows import digest


def write(
    database: Database, owner: int, own: int, session: Session, mentions: Sequence[Mention], deeds: Sequence[Deed]
) -> None:
    """One session's, by its row number."""
    bodies = pack(mentions) if mentions else None, pack(deeds)
    row = (own, owner, session.project or "", not session.cwd, digest(b"".join(filter(None, bodies))), *bodies)
    database.execute("INSERT OR REPLACE INTO ideas VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def outdated(
    database: Database, store: Store, corrections: Corrections
) -> Iterator[tuple[str, Iterator[tuple[Mention, Lifecycle]]]]:
    """Each project whose ideas may have changed, with their lifecycles. Decisions must be settled first."""
    execute, owner = database.execute, store.owner
    sql = "SELECT project, session, stamp, mentions NOT NULL, anywhere FROM ideas WHERE owner = ? ORDER BY session"
    rows = execute(sql, (owner,)).fetchall()
    own = grouped(rows, lambda row: str(row[0]))
    pinned = grouped((pin for pin in pins(store) if pin.kind == "idea"), lambda pin: pin.project or "")
    sql = """SELECT id FROM decisions d WHERE owner = ? AND EXISTS (
                 SELECT 1 FROM transitions t WHERE t.entity = d.entity AND t.state = 'reverted')"""
    reverted = {name for (name,) in execute(sql, (owner,))}
    stamps = dict(execute("SELECT project, stamp FROM settled_ideas WHERE owner = ?", (owner,)).fetchall())
    for project in sorted({*stamps, *pinned, *(row[0] for row in rows if row[3])}):
        noted = [_mention(pin, corrections) for pin in pinned.get(project, ())]
        sessions = own.get(project, [])
        working = rows if any(row[3] and row[4] for row in sessions) else sessions
        stamp = digest(msgspec.msgpack.encode([working, noted, sorted(reverted)]))
        if stamps.get(project) != stamp:
            execute("INSERT OR REPLACE INTO settled_ideas VALUES (?, ?, ?)", (owner, project, stamp))
            sql = f"SELECT {{}} FROM ideas WHERE session {LISTED}"
            said = execute(sql.format("mentions"), (listed([row[1] for row in sessions if row[3]]),)).fetchall()
            done = execute(sql.format("deeds"), (listed([row[1] for row in working]),)).fetchall()
            mentions = [*noted, *(one for (body,) in said for one in unpack(body, list[Mention]))]
            deeds = (one for (body,) in done for one in unpack(body, list[Deed]))
            yield project, settle(mentions, [deed for deed in deeds if reverted.isdisjoint(deed.decisions)])


def _mention(pin: Pin, corrections: Corrections) -> Mention:
    said = corrections.get("idea", [pin.id])
    judged = (Transition(said.state, CORRECTED, (pin.id,), said.time),) if said and said.state else ()
    raised = Transition(OPEN, pin.credit, (pin.id,), pin.time)
    return Mention(text=pin.text, raised=raised, judged=judged, by_user=not pin.agent)
