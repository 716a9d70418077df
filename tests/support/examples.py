"""Histories that make examples: their agent changes and runs only what it has seen."""

import json
from pathlib import PurePosixPath

from tests.support.rollouts import Rollout


class Careful(Rollout):
    blind = Rollout.patch

    def patch(self, path, added, removed=None, ok=True):
        """After a search that shows the lines and their test, unless the session holds them already."""
        held = b"".join(self.lines).decode()
        if ok and removed and not (path in held and json.dumps(removed)[1:-1] in held):
            self.command("rg -n ''", f"{path}:1:{removed}\ntests/test_{PurePosixPath(path).name}:1:import pytest")
        return super().patch(path, added, removed, ok)


def on(day, **meta):
    """A session on a day of March 2026."""
    return Careful(start=f"2026-03-{day:02}T10:00:00", **meta)
