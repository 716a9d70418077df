"""Programs that fork around their use of an archive: `python -m tests.host.forking NAME FOLDER`."""

import multiprocessing
import os
import signal
import sys
import threading
from pathlib import Path

from sessionmem import Archive, ArchiveBusyError, Memory, forks
from sessionmem.indexes.exact.writer import Writer
from tests.support.rollouts import Rollout

folder = Path(sys.argv[2])


def add(memory, user):
    receipt = memory.add(user_id=user, messages=[{"role": "user", "content": f"I live in Oslo, says {user}."}])
    assert receipt.saved and not receipt.warnings, receipt


def recalls(memory, user):
    return f"says {user}" in str(memory.search(user_id=user, query="Who says that I live in Oslo?"))


def child(work):
    """It leaves as a server's worker does, through the interpreter's own exit."""
    if pid := os.fork():
        return pid
    signal.alarm(120)
    work()
    sys.exit(0)


def ends_well(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 0


def rollout(text):
    return Rollout().user(text).assistant("Done.").write(folder / "in")


def after_a_write():
    memory, archive = Memory(folder / "a"), Archive(folder / "a")
    add(memory, "parent")
    archive.ingest(rollout("parent's turn"))
    assert archive.search("turn").hits

    def work():
        add(memory, "child")
        archive.ingest(rollout("child's turn"))
        assert recalls(memory, "parent") and len(archive.search("turn", mode="literal").hits) == 2
        archive.export("parquet", folder / "out")
        archive.close()

    assert ends_well(child(lambda: None)) and ends_well(child(work))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.starmap(add, [(memory, "first"), (memory, "second")])
    assert all(recalls(memory, user) for user in ("child", "first", "second")) and archive.check().repaired == []


def outliving_the_parents_connections():
    """The parent's last close deletes SQLite's log, unless the child has locks of its own."""
    memory, (opened, has_opened), (closed, has_closed) = Memory(folder / "a", embed=False), os.pipe(), os.pipe()
    add(memory, "parent")

    def work():
        add(memory, "early")
        os.write(has_opened, b".")
        os.read(closed, 1)
        assert (folder / "a/derived/events/events.db-wal").exists()
        add(memory, "late")

    pid = child(work)
    os.close(has_opened)
    os.read(opened, 1)
    assert recalls(memory, "early")
    memory.close()
    os.write(has_closed, b".")
    assert ends_well(pid) and recalls(memory, "late")


def beside_busy_threads():
    memory, stop, added = Memory(folder / "a", background=True), threading.Event(), []
    forks._CALL_SECONDS = 120

    def keep_adding():
        while not stop.is_set():
            add(memory, user := f"thread{len(added)}")
            added.append(user)
            memory.flush()

    thread = threading.Thread(target=keep_adding, daemon=True)
    thread.start()
    for number in range(4):
        assert ends_well(child(lambda user=f"child{number}": add(memory, user)))
    stop.set()
    thread.join()
    assert all(recalls(memory, user) for user in (*added, "child0", "child3"))


def in_the_middle_of_an_ingest():
    """The child is refused, keeps no lock, and spoils nothing as it leaves."""
    archive, writing, forked, (done, is_done) = Archive(folder / "a"), threading.Event(), threading.Event(), os.pipe()
    forks._CALL_SECONDS, commit = 0, Writer.commit
    Writer.commit = lambda self: (writing.set(), forked.wait(), commit(self))
    thread = threading.Thread(target=archive.ingest, args=(rollout("first turn"), False))
    thread.start()
    writing.wait()

    def work():
        os.close(is_done)
        try:
            Archive(folder / "a").sessions()
        except ArchiveBusyError as error:
            assert "spawn" in str(error)
        else:
            raise AssertionError("it was not refused")
        archive.close()
        os.read(done, 1)

    pid = child(work)
    forked.set()
    thread.join()
    archive.ingest(rollout("second turn"), embed=False)
    os.close(is_done)
    assert ends_well(pid) and len(archive.search("turn").hits) == 2 and archive.check().repaired == []


signal.alarm(120)
globals()[sys.argv[1]]()
