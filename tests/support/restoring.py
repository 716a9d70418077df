"""What the tests of `restore` share."""

import pytest

from tests.support.rollouts import Rollout

RED = "FAILED tests/test_export.py::test_speed - TimeoutError\n1 failed, 3 passed in 9.1s"
GREEN = "4 passed in 0.4s"


@pytest.fixture(name="restore")
def restore_fixture(archive, tmp_path):
    def run(rollout, *others, **options):
        archive.ingest([each.write(tmp_path / "sessions") for each in (*others, rollout)], embed=False)
        return archive.restore(None if "project" in options else rollout.id, **options)

    return run


def section(packet, name):
    return "\n".join(item.text for item in packet.items if item.section == name)


def export_work():
    return (
        Rollout()
        .user("The nightly export takes three hours, make it faster. Never touch the ledger tables.")
        .commentary("I'll try a bigger page size first.")
        .patch("export.py", "PAGE = 50_000", "PAGE = 500")
        .command("TZ=UTC pytest tests/test_export.py", RED, 1)
        .command("git checkout export.py")
        .assistant(
            "With pages of 50,000 rows the worker is killed for memory. Options:\n\n"
            "1. Stream rows through a server-side cursor.\n2. Shard the export by customer."
        )
        .user("the first one")
        .patch("export.py", "rows = db.cursor(name='export')", "rows = db.fetchall()")
        .command("TZ=UTC pytest tests/test_export.py", GREEN)
        .command("git commit -am 'Stream export rows'", "[main 1a2b3c4] Stream export rows\n 1 file changed")
        .assistant("The export streams its rows and takes eleven minutes. Still to do: resuming after a crash.")
    )
