"""What every registered projection promises. A new one is added to `READERS`, and then passes all of this."""

import shutil
import sqlite3
import zlib
from contextlib import closing

import numpy as np
import pytest

from sessionmem import Archive, Memory
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.semantic import models
from sessionmem.model import Scope
from sessionmem.pipeline.runner import lock, registered
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text.words import terms
from tests.support.archives import everything
from tests.support.rollouts import Rollout

pytestmark = pytest.mark.parametrize("cls", list(registered()), ids=lambda cls: cls.name)
QUESTION = "Where do I live, and why does the walrus or heron build fail?"


def _searched(mode):
    def read(owner):
        with owner.archive() as archive:
            return [(hit.ref, hit.text) for hit in archive.search(QUESTION, 50, mode).hits]

    return read


def _provenance(owner):
    with owner.archive() as archive:
        return archive.entities().to_dict()["entities"] + sorted(map(str, archive.sql("SELECT * FROM edges").rows))


def _experience(owner):
    with owner.archive() as archive:
        return archive.experience("the walrus or heron build fails with a tusk error", 10).to_dict()["experiences"]


def _memory(owner):
    with Memory(owner.root, tenant=owner.tenant) as memory:
        memory.search(user_id=owner.user, query=QUESTION)
        memory.flush()
        return sorted((item.id, item.text) for item in memory.search(user_id=owner.user, query=QUESTION).items)


READERS = {
    "exact": _searched("lexical"),
    "semantic": _searched("semantic"),
    "provenance": _provenance,
    "experience": _experience,
    "memory": _memory,
}
"""For each projection, an answer that depends on it."""


class WordModel:
    """Texts are alike by the words that they share."""

    name = "words"

    def embed(self, texts, *, query=False):
        vectors = np.full((len(texts), 256), 1e-3, np.float32)
        for row, text in enumerate(texts):
            vectors[row, [zlib.crc32(term.encode()) % 256 for term in terms(text)]] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def work_on(animal):
    rollout = Rollout().user(f"I live in {animal.title()}ton. Why does the {animal} build fail?")
    rollout.command("make test", f"error: {animal} tusk is missing", 2)
    rollout.assistant(f"We will use a spare tusk for the {animal} instead of a new one, because it is quicker.")
    rollout.patch(f"src/{animal}.py", "TUSK = 1").command("make test", "3 passed")
    return rollout.assistant(f"The {animal} build does not fail any more.")


class Owner:
    """One tenant and user of an archive, and one projection."""

    def __init__(self, cls, root, user, tenant="default"):
        self.cls, self.root, self.user, self.tenant = cls, root, user, tenant
        self.folder = root / "derived" / cls.name

    def archive(self):
        return Archive(self.root, tenant=self.tenant, user=self.user)

    def workspace(self):
        return closing(Workspace(self.root, Scope(self.tenant, self.user or "")))

    def add(self, *rollouts):
        with self.archive() as archive:
            archive.ingest([rollout.write(self.root.parent / "in") for rollout in rollouts], embed=False)

    def catch_up(self, progress=None):
        """Returns the progress that was reported."""
        reports = []
        with self.workspace() as workspace:
            workspace.refresh()
            projection = workspace.follow(self.cls, progress or (lambda *report: reports.append(report)), wait=True)
            assert projection.behind(workspace.store) == 0
        return reports

    def read(self):
        self.catch_up()
        return READERS[self.cls.name](self)

    def read_rebuilt(self):
        shutil.rmtree(self.root / "derived")
        return self.read()

    def behind(self):
        with self.workspace() as workspace:
            return workspace.projection(self.cls).behind(workspace.store)

    def database(self):
        return closing(sqlite3.connect(self.folder / self.cls.file, isolation_level=None))


@pytest.fixture
def owner(cls, tmp_path, monkeypatch):
    monkeypatch.setenv("SESSIONMEM_MODEL", "words")
    monkeypatch.setattr(models, "load_embedder", lambda config, download=False: WordModel())
    return Owner(cls, tmp_path / "archive", "u1" if cls.name == "memory" else None)


@pytest.fixture
def expected(owner):
    """The answer for two sessions, with the projection caught up."""
    owner.add(work_on("walrus"), work_on("heron"))
    answer = owner.read()
    assert "walrus" in str(answer).lower() and "heron" in str(answer).lower()
    return answer


def test_incremental_equals_rebuilt(owner):
    parent = work_on("walrus").user("Drop the walrus build.").command("make clean", "gone").rollback()
    child = parent.fork().user("And the heron build?").command("make test", "error: heron tusk is missing", 2)
    whole = {rollout: rollout.lines for rollout in (child, parent)}
    for count in range(4, len(child.lines) + 7, 7):
        for rollout, lines in whole.items():
            rollout.lines = lines[:count]
        owner.add(*whole)
        owner.catch_up()
    grown = owner.read()
    assert grown and grown == owner.read_rebuilt()


def test_a_second_catch_up_does_nothing(owner, expected):
    with owner.database() as database:
        before = database.execute("PRAGMA data_version").fetchone()
        assert owner.catch_up() == []
        assert database.execute("PRAGMA data_version").fetchone() == before


def test_a_new_version_starts_again(owner, expected, cls, monkeypatch):
    vectors = _vectors(owner)
    monkeypatch.setattr(cls, "version", cls.version + 1)
    assert owner.behind() and _vectors(owner) == vectors
    assert owner.read() == expected


def test_a_new_epoch_starts_again(owner, expected, tmp_path):
    """The folder of another archive has the same cursor, and rows that mean nothing here."""
    other = Owner(owner.cls, tmp_path / "other" / "archive", owner.user)
    other.add(work_on("badger"), work_on("marten"))
    other.catch_up()
    shutil.rmtree(owner.folder)
    shutil.copytree(other.folder, owner.folder)
    assert owner.behind()
    assert owner.read() == expected


def test_interrupted_work_resumes(owner, expected, cls, monkeypatch):
    monkeypatch.setattr("sessionmem.store.reader._PAGE", 4)
    monkeypatch.setattr("sessionmem.indexes.exact._COMMIT_CHARACTERS", 0)
    if issubclass(cls, OwnerProjection):
        monkeypatch.setattr(cls, "batch", 1)
    shutil.rmtree(owner.folder)

    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    whole = owner.behind()
    with pytest.raises(KeyboardInterrupt):
        owner.catch_up(interrupt)
    assert 0 < owner.behind() < whole
    assert owner.read() == expected


def test_erasure_leaves_no_byte(owner):
    gone = work_on("walrus")
    owner.add(gone, work_on("heron"))
    owner.read()
    for folder in (owner.folder, owner.root / "derived" / "of-another-release"):
        folder.mkdir(exist_ok=True)
        (folder / "old.db").write_text("the walrus")
    with owner.archive() as archive:
        archive.forget(session=gone.id)
    assert b"walrus" not in everything(owner.root).lower()
    answer = owner.read()
    vectors = _vectors(owner)
    assert "heron" in str(answer).lower() and answer == owner.read_rebuilt()
    assert vectors == _vectors(owner)


def _vectors(owner):
    with owner.database() as database:
        return database.execute("SELECT * FROM vectors").fetchall() if "vectors" in owner.cls.kept else []


def test_a_step_that_an_erasure_overtakes_is_not_kept(owner, expected, cls, monkeypatch):
    shutil.rmtree(owner.folder)
    steps = cls.steps

    def overtaken(self, store, after):
        for cursor in steps(self, store, after):
            store.database.set("epoch", "the next")
            yield cursor

    monkeypatch.setattr(cls, "steps", overtaken)
    with owner.workspace() as workspace:
        workspace.follow(cls, wait=True)
    with owner.database() as database:
        assert database.execute("SELECT * FROM cursors").fetchall() == []


def _ruin(owner):
    """Overwrite the second half of every file."""
    for path in (path for path in owner.folder.rglob("*") if path.is_file()):
        data = path.read_bytes()
        path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\xa5"))


def test_check_finds_damage_and_mends_it(owner, expected, cls):
    _ruin(owner)
    with owner.archive() as archive:
        assert [repair.partition(":")[0] for repair in archive.check().repaired] == [cls.name]
        assert archive.check().repaired == []
    assert owner.read() == expected


def test_check_leaves_sound_data_alone(owner, expected):
    with owner.archive() as archive:
        assert archive.check().repaired == []
    assert owner.catch_up() == []


def test_check_finds_any_ruined_column_of_packed_values(owner, expected, cls):
    """SQLite's own check sees nothing wrong with these."""
    sql = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.type = 'BLOB'"
    with owner.database() as database:
        columns = database.execute(sql).fetchall()
    ruined = 0
    for table, column in columns:
        with owner.database() as database:
            first = f"(SELECT min({column}) FROM {table})"
            changed = database.execute(f"UPDATE {table} SET {column} = x'c1c1c1' WHERE {column} = {first}").rowcount
        with owner.archive() as archive:
            repaired = [repair.partition(":")[0] for repair in archive.check().repaired]
        assert (table, column, repaired) == (table, column, [cls.name] * bool(changed))
        assert owner.read() == expected
        ruined += changed
    assert ruined or cls.name == "exact"  # Its words are in tantivy's files.


def test_a_query_that_meets_damage_mends_it(owner, expected, cls):
    _ruin(owner)
    READERS[cls.name](owner)
    with owner.archive() as archive:
        assert archive.check().repaired == []
    assert owner.read() == expected


def test_a_busy_projection_makes_the_answer_stale(owner, expected, cls):
    shutil.rmtree(owner.folder)
    with owner.workspace() as workspace, lock(owner.root, cls.name):
        workspace.patience = 0
        assert workspace.follow(cls).behind(workspace.store) and workspace.stale


def test_one_that_cannot_be_written_makes_the_answer_stale(owner, expected, cls):
    with owner.database() as database:
        database.execute("UPDATE cursors SET cursor = 1")
    with owner.workspace() as workspace:
        workspace.projection(cls).database.execute("PRAGMA query_only = ON")
        assert workspace.follow(cls).cursor(workspace.store) == 1 and workspace.stale


def test_owners_stay_apart(owner, expected, cls):
    other = Owner(cls, owner.root, "u1", "acme")
    other.add(work_on("badger"))
    other.catch_up()
    assert owner.read() == expected
    assert "walrus" not in str(other.read()).lower()
    with other.archive() as archive:
        archive.forget(user="u1")
    assert b"badger" not in everything(owner.root).lower()
    assert owner.read() == expected
