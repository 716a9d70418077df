"""The tables of the event store: the projection that every other one follows.

It is SQLite, not DuckDB, because it serves point reads to many processes beside a writer, and opens in a millisecond.
"""

VERSION = 17

GROUPED = "grouped"
"""The key in `meta` of the aliases with which sessions were last grouped into projects. Empty if that is due."""

SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- One row for each version of each source. `state` is its reader's, `spans` say which log entry holds which records.
CREATE TABLE streams (
    id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, user TEXT NOT NULL, agent TEXT NOT NULL, key TEXT NOT NULL,
    version INT NOT NULL, importer TEXT NOT NULL, path TEXT NOT NULL, origin BLOB NOT NULL,
    size INT NOT NULL, records INT NOT NULL, lines INT NOT NULL, state BLOB,
    UNIQUE (tenant, user, agent, key, version)
);
CREATE TABLE spans (
    stream INT NOT NULL, record INT NOT NULL, seq INT NOT NULL, offset INT NOT NULL, size INT NOT NULL,
    digest TEXT NOT NULL, redacted INT NOT NULL, line INT NOT NULL, lines INT NOT NULL, PRIMARY KEY (stream, record)
) WITHOUT ROWID;
-- Each place where a stream was found, and how much of it the file there held.
CREATE TABLE files (
    stream INT NOT NULL, path TEXT NOT NULL, origin BLOB NOT NULL, size INT NOT NULL, seq INT NOT NULL,
    PRIMARY KEY (stream, path)
);
-- Files that ingest has dealt with, so that it need not open them again. The only table that is not from the log.
CREATE TABLE seen (path BLOB PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;
-- Which sessions each stream speaks of, even where a later version has taken over their events.
CREATE TABLE holdings (session INT NOT NULL, stream INT NOT NULL, PRIMARY KEY (session, stream)) WITHOUT ROWID;
CREATE TABLE faults (stream INT NOT NULL, line INT NOT NULL, message TEXT NOT NULL);

-- A tenant and user. Every read is confined to one owner.
-- `change` counts the changes to the owner's sessions and notes, each of which holds the number of its latest.
CREATE TABLE owners (
    id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, user TEXT NOT NULL, change INT NOT NULL DEFAULT 0,
    UNIQUE (tenant, user)
);

-- `own_project` is what the session alone shows of its project. `shown_remote` is the origin that git printed in it.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY, owner INT NOT NULL, name TEXT NOT NULL, producer TEXT, parent TEXT, relation TEXT,
    title TEXT, opening TEXT, started TEXT, first_time TEXT, ended TEXT, cwd TEXT, repository TEXT,
    shown_remote TEXT, given_project TEXT, own_project TEXT, project TEXT, branch TEXT, "commit" TEXT, model TEXT,
    fork_part TEXT, fork_ordinal INT,
    revision REAL NOT NULL DEFAULT 0, events INT NOT NULL DEFAULT 0, change INT NOT NULL DEFAULT 0,
    UNIQUE (owner, name)
);
CREATE INDEX sessions_parent ON sessions (owner, parent);
CREATE INDEX sessions_change ON sessions (owner, change);
CREATE INDEX sessions_cwd ON sessions (owner, cwd, own_project);
-- What each session showed of its repository: see `store.marks`.
CREATE TABLE marks (
    mark INT NOT NULL, session INT NOT NULL, kind INT NOT NULL, file INT NOT NULL, PRIMARY KEY (mark, session, kind)
) WITHOUT ROWID;

-- Each distinct text once, as a zstd frame or, when short, as it is.
CREATE TABLE texts (id INTEGER PRIMARY KEY, digest INT NOT NULL UNIQUE, call_length INT NOT NULL, body NOT NULL);

-- Working directories, which many events share.
CREATE TABLE folders (id INTEGER PRIMARY KEY, value TEXT NOT NULL UNIQUE);

-- `ref` is the ref as a number. A session's order is (part, id). `rev` rises with every change, and is what
-- other projections keep as their cursor. `extra` packs what no query filters by.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, ref INT NOT NULL UNIQUE, session INT NOT NULL, part TEXT NOT NULL,
    ordinal INT NOT NULL, stream INT NOT NULL, kind TEXT NOT NULL, name TEXT, time TEXT, text INT NOT NULL,
    ok INT, exit_code INT, inherited INT NOT NULL, undone INT NOT NULL, echo INT NOT NULL, cwd INT,
    episode INT NOT NULL DEFAULT 0, segment INT NOT NULL DEFAULT 0, revision REAL NOT NULL, shared INT, spill TEXT,
    rev INT NOT NULL, extra BLOB NOT NULL
);
CREATE INDEX events_order ON events (session, part);
CREATE INDEX events_episode ON events (episode);
CREATE INDEX events_text ON events (text);
CREATE INDEX events_copies ON events (session, text) WHERE (inherited OR kind = 'context');
CREATE INDEX events_rev ON events (rev);
CREATE INDEX events_shared ON events (shared) WHERE shared IS NOT NULL;
CREATE INDEX events_spill ON events (session, spill) WHERE spill IS NOT NULL;
CREATE TABLE removed (rev INTEGER PRIMARY KEY, event INT NOT NULL);

-- An episode's id is that of its first event.
CREATE TABLE episodes (
    id INTEGER PRIMARY KEY, session INT NOT NULL, started TEXT, ended TEXT, events INT NOT NULL, rev INT NOT NULL
);
CREATE INDEX episodes_session ON episodes (session);

-- What reverts took back, kept because the file that they cut may be ingested later.
CREATE TABLE cuts (
    session INT NOT NULL, part TEXT NOT NULL, start INT NOT NULL, until TEXT NOT NULL,
    PRIMARY KEY (session, part, start, until)
) WITHOUT ROWID;
CREATE TABLE spills (session INT NOT NULL, name TEXT NOT NULL, text INT NOT NULL, PRIMARY KEY (session, name));
CREATE TABLE usage (
    id INTEGER PRIMARY KEY, session INT NOT NULL, key TEXT NOT NULL, time TEXT, model TEXT, input INT NOT NULL,
    cached INT NOT NULL, output INT NOT NULL, shared INT, inherited INT NOT NULL, UNIQUE (session, key)
);
CREATE INDEX usage_shared ON usage (shared) WHERE shared IS NOT NULL;
-- Two sessions that hold the same records: see `store.copies`.
CREATE TABLE copies (
    first INT NOT NULL, later INT NOT NULL, overtakes INT NOT NULL, PRIMARY KEY (first, later)
) WITHOUT ROWID;
CREATE INDEX copies_later ON copies (later);
CREATE TABLE notes (
    id TEXT NOT NULL, owner INT NOT NULL, agent TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
    time TEXT NOT NULL, author TEXT NOT NULL, body BLOB NOT NULL, stream INT NOT NULL, record INT NOT NULL,
    change INT NOT NULL DEFAULT 0, UNIQUE (owner, kind, id)
);
CREATE INDEX notes_change ON notes (owner, change);
CREATE INDEX notes_subject ON notes (owner, kind, subject);
"""
