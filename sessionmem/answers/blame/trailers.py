"""The sessions that a commit's message names in a trailer."""

import re
from collections.abc import Collection, Iterator

from sessionmem.answers.repository import Repository, Revision

_TRAILER = re.compile(r"^[ \t]*([A-Za-z][\w-]*): *(\S(?:.*\S)?)", re.MULTILINE)
_SESSION_KEY = re.compile(r"(?i)session|thread|conversation|transcript|rollout")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SESSION_ID = re.compile(r'"session_id": *"([^"]+)"')
_ID = re.compile(r"(?=\S*\d)\S{8,}")  # not a word, as in `Thread-Safety: unchanged`
_MOST_CHECKPOINTS = 50


def session_trailers(revision: Revision) -> list[str]:
    """The values of the trailers that speak of a session. A squash has those of its commits all through its message."""
    found = _TRAILER.findall(revision.body)
    return [value for key, value in found if _SESSION_KEY.search(key) and _ID.match(value)]


def named_sessions(repository: Repository, revision: Revision, known: Collection[str]) -> list[str]:
    """Those of the known sessions whose id, or its start, is in a trailer or in the checkpoint that one points to."""
    found = []
    for value in (*session_trailers(revision), *_in_checkpoints(repository, revision)):
        name = (_UUID.findall(value) or [value])[0].lower()
        fitting = [value] if value in known else [session for session in known if session.startswith(name)]
        found += fitting if len(fitting) == 1 else []
    return list(dict.fromkeys(found))


def _in_checkpoints(repository: Repository, revision: Revision) -> Iterator[str]:
    """Entire keeps each checkpoint under a ref of its own, or in a folder of one branch."""
    values = [value for key, value in _TRAILER.findall(revision.body) if key == "Entire-Checkpoint"]
    names = [name for name in dict.fromkeys(values) if re.fullmatch(r"\w{8,}", name, re.ASCII)][:_MOST_CHECKPOINTS]
    branches = repository.refs("refs/**/entire/checkpoints/v1") if names else []
    for name in names:
        trees = [f"{branch}:{name[:2]}/{name[2:]}" for branch in branches]
        for tree in (*repository.refs(f"refs/entire/checkpoints/*/{name}"), *trees):
            for path in repository.files(tree):
                if re.fullmatch(r"(?:\d+/)?metadata\.json", path):
                    place = f"{tree}/{path}" if tree in trees else f"{tree}:{path}"
                    yield from _SESSION_ID.findall("".join(repository.lines(place) or ()))
