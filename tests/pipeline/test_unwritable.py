"""An archive on a disk that is read-only or full can be searched and exported."""

import json
import shutil
import subprocess
import sys

import pytest

from sessionmem import Archive
from tests.support.archives import FIXTURES, exported
from tests.support.rollouts import Rollout

MOUNTED = """
mount -t tmpfs -o size=8m tmpfs "$1" && cp -r "$2" "$1/archive" || exit 77
if [ "$3" = full ]; then cat /dev/zero > "$1/filler"; else mount -o remount,ro "$1"; fi
shift 3; exec "$@"
"""
QUERIES = """
import json, sys
from sessionmem import Archive
with Archive(sys.argv[1]) as archive:
    archive.export("raw", sys.argv[2] + "/raw")
    archive.export("markdown", sys.argv[2] + "/markdown")
    found = [archive.search(sys.argv[3], mode=mode) for mode in ("lexical", "literal")]
    raw = archive.show(found[0].hits[0].ref, raw=True)
    archive.status()
    answers = [*found, raw, archive.entities()]
    print(json.dumps([[answer.to_dict() for answer in answers], archive.check().ok]))
"""


def answers(folder, out, word, prefix=()):
    command = [*prefix, sys.executable, "-c", QUERIES, folder, out, word]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if prefix and (done.returncode == 77 or done.stderr.startswith("unshare")):
        pytest.skip("cannot mount a file system")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), {path.relative_to(out): path.read_bytes() for path in out.glob("raw/*")}


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs Linux's mount namespaces")
@pytest.mark.parametrize(
    ("disk", "state"),
    [
        ("read-only", "fresh"),
        ("full", "fresh"),
        ("read-only", "format-1"),
        ("full", "log alone"),
        ("read-only", "damaged"),
    ],
)
def test_it_answers_as_a_writable_one_does(tmp_path, disk, state):
    folder, word = tmp_path / "archive", "question"
    if state == "format-1":
        shutil.copytree(FIXTURES / "archives" / state, folder)
    else:
        with Archive(folder) as archive:
            archive.ingest([Rollout().user("A question.").command("make", "ok").write(tmp_path / "in")], embed=False)
            assert exported(archive, tmp_path / "before")
    if state == "log alone":
        shutil.rmtree(folder / "derived")
    elif state == "damaged":
        (folder / "derived" / "events" / "events.db").write_bytes(b"\xa5" * 9000)
    (tmp_path / "disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", MOUNTED, "sh", tmp_path / "disk", folder, disk]
    found = answers(tmp_path / "disk" / "archive", tmp_path / "out", word, mounted)
    assert found == answers(folder, tmp_path / "expected", word)
