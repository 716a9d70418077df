"""Codex's folders, and where it looks for a thread."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from sessionmem.errors import InputError
from sessionmem.importers.agent import Agent, Transcript, home, is_plain

_ROLLOUT = re.compile(r"rollout-(\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d)-([\w-]+)\.jsonl(?:\.zst)?$", re.ASCII)
_SHELF = "archived_sessions"


def _root() -> Path:
    return home("CODEX_HOME", "~/.codex")


def _places(files: Sequence[Transcript], cwd: str) -> list[Path | None]:
    """Codex looks only at the path that its database has for a thread. It finds any other file by its name's end."""
    root = _root()
    present = [path for top in (_SHELF, "sessions") for path in sorted((root / top).rglob("rollout-*"), reverse=True)]
    known = [*_registered(root, {file.session.id for file in files}), *present]
    paths = {name[2]: path for path in known if (name := _ROLLOUT.fullmatch(path.name))}
    places: list[Path | None] = []
    for session, origin in files:
        end = "_".join(filter(None, (session.id, origin.attrs.get("rollout"))))
        if not is_plain(end):
            places.append(None)
        elif path := paths.get(end):
            places.append(path if path.exists() else path.with_name(path.name.removesuffix(".zst")))
        else:
            time = name[1] if (name := _ROLLOUT.search(origin.path)) else _local_time(session.started)
            places.append(Path(root, "sessions", *time[:10].split("-"), f"rollout-{time}-{end}.jsonl"))
    return places


def _registered(root: Path, threads: set[str]) -> list[Path]:
    """The paths that Codex remembers for these threads, as far as they lie among its sessions."""
    from sessionmem.sources import connections

    found: list[Path] = []
    databases = Path(os.environ.get("CODEX_SQLITE_HOME") or root).glob("state_*.sqlite")
    for database in sorted(databases, key=lambda path: (len(path.name), path.name))[-1:]:
        with suppress(InputError, OSError), connections.snapshot(database) as view:
            sql = "SELECT rollout_path FROM threads WHERE id = ?"
            found += [Path(str(path)) for thread in threads for (path,) in view.connection.execute(sql, (thread,))]
    tops = [(root / top).resolve() for top in (_SHELF, "sessions")]
    return [path for path in found if any(map(path.resolve().is_relative_to, tops))]


def _local_time(time: str | None) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(time or "").astimezone().isoformat()[:19].replace(":", "-")
    return "1970-01-01T00-00-00"


AGENT = Agent(
    title="Codex",
    folders=lambda: (_root() / name for name in ("sessions", _SHELF, "session_index.jsonl")),
    tree=r"/\d{4}/\d\d/\d\d/rollout-[^/]*$",
    program="codex",
    resume=("resume", "{id}"),
    places=_places,
    before=lambda path: ("unarchive",) * (path.parent.name == _SHELF),
    stay=("--cd", "."),
)
