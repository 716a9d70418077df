"""What the sessions of a project tell each other of commits and pull requests."""

from collections.abc import Iterable

import msgspec

from sessionmem.derive.work.pulls import Shared
from sessionmem.indexes.provenance.tables import number
from sessionmem.store import LISTED, Database, listed

_decode = msgspec.msgpack.Decoder(Shared).decode


class Sharing:
    """A `Project` for one session. That is derived again when the answer to one of its questions changes."""

    def __init__(self, database: Database, owner: int, project: int, session: int) -> None:
        self._execute, self._many = database.execute, database.connection.executemany
        self._owner, self._project, self._session = owner, project, session
        self._asked: set[int] = set()

    def _key(self, key: str) -> int:
        return number(f"{self._project} {key}")

    def ask(self, keys: Iterable[str]) -> list[Shared]:
        asked = set(map(self._key, keys))
        self._asked |= asked
        sql = f"SELECT DISTINCT body FROM shared WHERE key {LISTED} AND session != ? ORDER BY body"
        return [_decode(body) for (body,) in self._execute(sql, (listed(asked), self._session))] if asked else []

    def tell(self, shared: Iterable[tuple[str, Shared]]) -> None:
        owner, session = self._owner, self._session
        old = set(self._execute("SELECT key, body FROM shared WHERE session = ?", (session,)))
        new = {(self._key(key), msgspec.msgpack.encode(one)) for key, one in shared}
        for table in ("shared", "asked"):
            self._execute(f"DELETE FROM {table} WHERE session = ?", (session,))
        self._execute(f"UPDATE asked SET outdated = 1 WHERE key {LISTED}", (listed({key for key, _ in old ^ new}),))
        self._many("INSERT INTO shared VALUES (?, ?, ?, ?)", [(owner, session, *row) for row in new])
        self._many("INSERT INTO asked VALUES (?, ?, ?, 0)", [(owner, session, key) for key in self._asked])


def outdated(database: Database, owner: int) -> list[int]:
    """The sessions that were derived before another shared something that they ask for."""
    sql = "SELECT DISTINCT session FROM asked WHERE owner = ? AND outdated ORDER BY session"
    return [session for (session,) in database.execute(sql, (owner,))]
