"""The manual's example is the one file that a new kind of entity needs."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import sessionmem
from tests.support.rollouts import Rollout

PAGE = Path(__file__).parents[2] / "docs" / "entity-kinds.md"


def test_one_file_adds_a_kind(archive, tmp_path):
    def run(*args):
        command = [sys.executable, "-m", "sessionmem", "--archive", archive.path, *args, "--json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout)

    session = Rollout().user("use tenacity for retries").command("pip install tenacity")
    archive.ingest([session.patch("retry.py", "import tenacity").write(tmp_path / "in")], embed=False)
    assert "package" not in archive.entities().total
    archive.close()
    copy = shutil.copytree(Path(sessionmem.__file__).parent, tmp_path / "sessionmem")
    example = re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1]
    (copy / "derive/entities/kinds/package.py").write_text(example, encoding="utf-8")

    (package,) = run("entities", "--kind", "package")["entities"]
    assert (package["name"], package["state"]) == ("tenacity", "installed")
    assert run("sql", "SELECT name FROM entities WHERE kind = 'package'")["rows"] == [["tenacity"]]
    assert "imported_by" in [edge["kind"] for edge in run("graph", "retry.py")["edges"]]
    run("correct", package["evidence"][0]["ref"], "--kind", "package", "--reject")
    assert run("entities", "--kind", "package")["entities"] == []
    assert "imported_by" not in [edge["kind"] for edge in run("graph", session.id)["edges"]]
