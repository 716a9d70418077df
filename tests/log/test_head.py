"""`head` under Windows' rules, where an open file cannot be replaced and one being replaced cannot be opened."""

import os
from pathlib import Path

from sessionmem.log.head import FORMAT, Head, read_head, write_head
from tests.support.rollouts import Rollout


def test_a_reader_that_holds_it_stops_no_write(archive, tmp_path, monkeypatch):
    archive.ingest(Rollout().user("first turn").write(tmp_path), embed=False)
    replace = os.replace

    def refusing(source, target):
        if Path(target).name == "head":
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    archive.ingest(Rollout().user("second turn").write(tmp_path), embed=False)
    assert len(archive.search("turn").hits) == 2
    for head in (Head(FORMAT, "a long generation's name" * 3, 1000), Head(FORMAT, "short", 1)):
        write_head(archive.path, head)
        assert read_head(archive.path) == head
    assert not (archive.path / "head.new").exists()


def test_a_reader_waits_out_a_replacement(tmp_path, monkeypatch):
    write_head(tmp_path, head := Head(FORMAT, "g", 7))
    read, refusals = Path.read_bytes, [PermissionError(13, "Access is denied")] * 2

    def refusing(path):
        if refusals:
            raise refusals.pop()
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", refusing)
    assert read_head(tmp_path) == head
