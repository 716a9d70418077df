"""An archive that holds every kind of note. `python -m tests.release.notes NEW_FOLDER` keeps one for this release.

The archive records the paths that it reads, so give a neutral folder such as /tmp/history.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import duckdb
import msgspec
import zstandard

import sessionmem
from sessionmem import Archive, Memory
from sessionmem.memory import Finding

KEPT = Path(__file__).parents[2] / "fixtures" / "archives"

# Events of the demo history.
LOCK, TIME_ZONE = "s20wr2w357qj", "I'll convert the ETA"
NO_PUSHING, NO_FAILED_LOOKUP = "wg1q8kej2ssq", "dqt007cyp783"
CHECK, COMMIT, CHANGELOG_EDIT = "twk9vqffy7w3", "153ccavkgcyn", "zjygx1xth628"
ERASED_TEXT = "warehouse"


def write(place):
    """Fill `place/archive` from the demo history, which is copied to `place/sessions`."""
    sessions = shutil.copytree(Path(sessionmem.__file__).with_name("demo"), place / "sessions")
    with Archive(place / "archive") as archive:
        archive.ingest([sessions], embed=False)
        _erase(archive)
        _correct(archive)
        archive.review(LOCK, verdict="accepted", tags=["auth", "draft"], note="A clean fix.", by="ana")
        archive.review(LOCK, untags="draft", by="ben")
        _record(archive, place)
        _state_facts(archive)
        archive.ingest([sessions])
    return place / "archive"


def _erase(archive):
    archive.forget(text=ERASED_TEXT)
    archive.forget(event=CHANGELOG_EDIT)


def _correct(archive):
    archive.correct(LOCK, summary="Lock the refresh.", state="applied", standing="reverted", note="Gone.", author="ana")
    archive.correct(archive.search(TIME_ZONE, mode="literal").hits[0].ref, "rejected")
    archive.correct(NO_PUSHING, kind="constraint", summary="Never push a tag.")
    archive.correct(NO_FAILED_LOOKUP, "rejected", kind="constraint")
    archive.correct(CHECK, kind="check", state="failed")
    archive.correct(COMMIT, "rejected", kind="commit")


def _record(archive, place):
    details = {
        "attempts": [{"approach": "Raise the timeout", "outcome": "failed", "why": "Too slow", "error": "Timeout"}],
        "context": "Month end",
        "errors": ["TimeoutError"],
        "environment": {"os": "linux"},
        "verified": True,
    }
    with Memory(archive.path) as memory:
        first = memory.record("The nightly export timed out", "success", solution="Run it at noon").experience
        evidence = [LOCK, "4 passed"]
        memory.record(first.problem, "success", solution="Page it", evidence=evidence, overturns=first.id, **details)
    with Memory(place / "other") as memory, Archive(place / "other") as other:
        memory.record("The label printer jams", "success", solution="Use thinner paper", **details)
        other.export_experience(place / "shared.json")
    archive.import_experience(place / "shared.json")


def _state_facts(archive):
    def extractor(messages):
        quotes = (message for message in messages if "Tejo" in message.text)
        return [Finding(ref=message.ref, quote=message.text, subject="boat") for message in quotes]

    with Memory(archive.path, tenant="acme", extractor=extractor) as memory:
        for session, text in (("boat", "Moored on the Tejo, that sloop."), ("home", "I live in Lisbon.")):
            memory.add(user_id="u1", session_id=session, messages=[{"role": "user", "content": text}])
        memory.forget(user_id="u1", session_id="home", keep_facts=True)
        memory.add(user_id="u2", session_id="pet", messages=[{"role": "user", "content": "I have a cat."}])
        memory.forget(user_id="u2")


def read(folder):
    """The notes in an archive's log, found as docs/archive-format.md says."""
    sql = "SELECT any_value(header), list(data ORDER BY slices.rowid) FROM entries JOIN slices USING (seq) GROUP BY seq"
    with duckdb.connect(str(folder / "log.duckdb"), read_only=True) as connection:
        entries = connection.execute(sql).fetchall()
        ((format,),) = connection.execute("SELECT format FROM meta").fetchall()
    for header, slices in entries:
        if json.loads(header)["origin"]["importer"] == "notes":
            frame = b"".join(slices if format == 1 else [data[12:-4] for data in slices])
            frame = frame if format == 1 else frame[16 + int.from_bytes(frame[8:12], "little") :]
            *_, body = msgspec.msgpack.decode(zstandard.decompress(frame))
            yield from (note for note in map(json.loads, body.split(b"\n")[:-1]) if note != {"forgotten": True})


if __name__ == "__main__":
    os.environ["SESSIONMEM_MODEL"] = "none"
    target, place = KEPT / f"release-{sessionmem.__version__}", Path(sys.argv[1])
    if Path(f"{target}.zip").exists():
        sys.exit(f"{target}.zip exists. What a release wrote is never written again.")
    place.mkdir()
    try:
        shutil.make_archive(target, "zip", write(place))
    finally:
        shutil.rmtree(place)
