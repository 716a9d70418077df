"""What the archive holds of a database's rows, known without reading all of them from the log at every ingest.

A journal's memos are kept with the stamps of the files that ingest has seen, along with how much of the stream they
cover. They are saved after its lines are committed, so a crash only leaves more lines to be read again.
"""

from collections.abc import Iterator, Sequence

from sessionmem.pipeline.raw import stored_records
from sessionmem.pipeline.tombstones import hash_of
from sessionmem.pipeline.workspace import Workspace
from sessionmem.sources.protocol import Past
from sessionmem.store import projects
from sessionmem.store.streams import Catalogue, Stream

_COVERED = "covered"
_MOST_SPANS = 8  # at once, going backwards


class Remembered(Past):
    def __init__(self, workspace: Workspace, stream: Stream, exclusions: Sequence[str], *, thorough: bool) -> None:
        """Under other `exclusions`, other rows were held back, so there are other memos."""
        super().__init__(repository_at=projects.repository_at, thorough=thorough)
        self._workspace, self._catalogue = workspace, Catalogue(workspace.store.database)
        self._spans = self._catalogue.spans(stream.id)
        self._owner = (stream.scope.tenant, stream.scope.user, stream.origin.key, str(stream.version), *exclusions)
        self._memos: dict[str, str] = {}

    def __iter__(self) -> Iterator[bytes]:
        covered = int(self.recall(_COVERED) or 0)
        return stored_records(self._workspace, [span for span in self._spans if span.offset >= covered])

    def backwards(self) -> Iterator[bytes]:
        for end in range(len(self._spans), 0, -_MOST_SPANS):
            yield from reversed(list(stored_records(self._workspace, self._spans[max(end - _MOST_SPANS, 0) : end])))

    def recall(self, name: str) -> str | None:
        return self._catalogue.seen(self._name(name))

    def keep(self, name: str, memo: str) -> None:
        self._memos[name] = memo

    def marks(self, size: int) -> list[tuple[bytes, str]]:
        """What to mark as seen once all the news is queued, and the stream has that size."""
        memos = self._memos | {_COVERED: str(size)} if self._memos else {}
        return [(self._name(name), memo) for name, memo in memos.items()]

    def _name(self, name: str) -> bytes:
        return hash_of(*self._owner, name).encode()
