"""Which of the remotes and folders that sessions ran in are one repository, and what that project is called.

The grouping is made anew from all sessions and their marks, so it does not depend on the order in which they came.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, groupby
from operator import itemgetter

from sessionmem.store import outline, projects
from sessionmem.store.database import Database
from sessionmem.store.marks import Kind

Aliases = Mapping[str, Sequence[str]]

_FORGE = re.compile(r"(?:[\w-]+\.)+[a-z]+/")  # not an alias in ssh's settings, or a proxy's address
TOOLS_WORKTREE = re.compile(r"/(?:conductor/workspaces|\.cursor/worktrees|\.codex/worktrees/[^/]+)/([^/]+)")
_MOST_HOLDERS = 12  # A line that more places have is boilerplate.
_FILES_IF_ALIKE, _FILES_ALONE = 2, 4


@dataclass
class _Place:
    """The sessions that alone show one remote, or without a remote one folder."""

    is_remote: bool
    spellings: dict[str, str] = field(default_factory=dict)  # each with the start of its latest session
    folders: set[str] = field(default_factory=set)
    sessions: dict[int, str] = field(default_factory=dict)  # each with the project that it has now


@dataclass
class _Shared:
    """What two places have in common."""

    commit: bool = False
    folder: bool = False
    files: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)  # those files in which one had a line that the other wrote


@dataclass
class _Group:
    places: dict[str, _Place]
    alias: str | None

    @property
    def has_remote(self) -> bool:
        return any(place.is_remote for place in self.places.values())

    @property
    def name(self) -> str:
        """The name in config.toml, else the remote that was used last, else the folder. A worktree's comes last."""
        stems = {_name(key) for key in self.places}

        def rank(key: str) -> tuple[bool, bool, tuple[str, str]]:
            place, name = self.places[key], _name(key)
            is_main = bool(_FORGE.match(key)) if place.is_remote else not any(map(name.startswith, stems - {name, ""}))
            return place.is_remote, is_main, max((time, spelling) for spelling, time in place.spellings.items())

        return self.alias or max(map(rank, self.places))[2][1]


def regroup(database: Database, aliases: Aliases) -> None:
    """Give every session that has a remote or a folder its project, inside the caller's transaction."""
    sql = """SELECT owner, id, own_project, project, cwd, coalesce(started, '') FROM sessions
             WHERE own_project IS NOT NULL AND own_project IS NOT given_project ORDER BY owner"""
    for _, sessions in groupby(database.execute(sql).fetchall(), itemgetter(0)):
        places: dict[str, _Place] = {}
        for _, session, own, project, cwd, started in sessions:
            is_remote = projects.is_remote(own)
            key = projects.remote_key(own) if is_remote else projects.folder_key(own)
            place = places.setdefault(key, _Place(is_remote))
            place.spellings[own] = max(started, place.spellings.get(own, ""))
            place.folders.update([projects.folder_key(cwd)] if cwd else [])
            place.sessions[session] = project
        for group in _groups(places, _shared(database, places), aliases):
            name = group.name
            for session in sorted(s for one in group.places.values() for s, now in one.sessions.items() if now != name):
                database.execute("UPDATE sessions SET project = ? WHERE id = ?", (name, session))
                outline.count_change(database.connection, "sessions", session)


def _shared(database: Database, places: Mapping[str, _Place]) -> dict[tuple[str, str], _Shared]:
    shared: defaultdict[tuple[str, str], _Shared] = defaultdict(_Shared)
    if len(places) < 2:
        return shared
    homes = {session: key for key, place in places.items() for session in place.sessions}
    sql = """SELECT mark, session, kind, file FROM marks WHERE mark IN (
                 SELECT mark FROM marks CROSS JOIN sessions ON id = session GROUP BY mark
                 HAVING min(own_project) != max(own_project)) ORDER BY mark"""
    for _, found in groupby((row for row in database.execute(sql) if row[1] in homes), itemgetter(0)):
        rows = list(found)
        holders, (*_, kind, file) = sorted({homes[row[1]] for row in rows}), rows[0]
        writers = {homes[row[1]] for row in rows if row[2] == Kind.WRITTEN}
        if len(holders) <= _MOST_HOLDERS:
            pairs = list(combinations(holders, 2))
        else:  # Each with one that has a remote, if any has.
            hub = max(holders, key=lambda key: places[key].is_remote)
            pairs = [(min(hub, key), max(hub, key)) for key in holders if key != hub and kind < Kind.READ]
        for pair in pairs:
            both = shared[pair]
            both.commit |= kind == Kind.COMMIT
            both.folder |= kind == Kind.FOLDER
            both.files.update([file] if kind >= Kind.READ else [])
            both.written.update([file] if len(writers.intersection(pair)) == 1 else [])
    return shared


def _groups(places: Mapping[str, _Place], shared: Mapping[tuple[str, str], _Shared], aliases: Aliases) -> list[_Group]:
    """Only what two remotes share joins them: a folder such as `/workspace` holds one repository after another."""
    groups: dict[str, _Group] = {}
    named: dict[str, _Group] = {}
    for key, place in places.items():
        alias = _alias(place, aliases)
        groups[key] = named.setdefault(alias, _Group({}, alias)) if alias else _Group({}, None)
        groups[key].places[key] = place
    for first, second in chain((tie[2:] for tie in sorted(_ties(places, shared))), _adopted(places, groups)):
        kept, other = sorted((groups[first], groups[second]), key=lambda group: -len(group.places))
        are_remotes = places[first].is_remote and places[second].is_remote
        if kept is other or (kept.alias and other.alias) or (kept.has_remote and other.has_remote and not are_remotes):
            continue
        kept.places |= other.places
        kept.alias = kept.alias or other.alias
        groups |= dict.fromkeys(other.places, kept)
    return list({id(group): group for group in groups.values()}.values())


def _alias(place: _Place, aliases: Aliases) -> str | None:
    """The first project in config.toml that names the place's remote or folder, or else a folder that it was in."""
    for names in (place.spellings, place.folders):
        for name, others in aliases.items():
            if any(projects.is_named(names, text) for text in others):
                return name
    return None


def _ties(
    places: Mapping[str, _Place], shared: Mapping[tuple[str, str], _Shared]
) -> Iterator[tuple[int, int, str, str]]:
    """The pairs of places that are one repository, each after two numbers that sort the surest first."""
    for (first, second), both in shared.items():
        same_name = _name(first) == _name(second)
        if places[first].is_remote and places[second].is_remote:
            alike, alone = same_name or both.folder, both.folder and same_name
            enough = len(both.files) >= _FILES_ALONE
        else:
            alike = _is_alike(first, second) or _is_alike(second, first)
            alone = both.folder or len(both.written) >= _FILES_ALONE
            enough = len(both.files) >= _FILES_IF_ALIKE or bool(both.written)
        if both.commit or alone or (alike and enough):
            yield -both.commit, -len(both.files), first, second
    remotes = sorted((key.split("/")[-2:], key) for key, place in places.items() if place.is_remote)
    for _, found in groupby(remotes, itemgetter(0)):
        keys = [key for _, key in found]
        yield from ((0, 0, *pair) for pair in combinations(keys, 2) if not all(map(_FORGE.match, pair)))


def _adopted(places: Mapping[str, _Place], groups: Mapping[str, _Group]) -> Iterator[tuple[str, str]]:
    """Each worktree that a tool keeps under its repository's name, with that repository if only one has the name."""
    worktrees = {key: _name(found[1]) for key in sorted(places) if (found := TOOLS_WORKTREE.search(key))}
    called: defaultdict[str, list[str]] = defaultdict(list)
    for key in sorted(places.keys() - worktrees) if worktrees else ():
        for name in {*map(_name, (key, *places[key].folders))}:
            called[name].append(key)
    for key, name in worktrees.items():
        called[name] = called[name] or [key]
        if len({id(groups[other]) for other in called[name]}) == 1:
            yield key, called[name][0]


def _name(key: str) -> str:
    return re.sub(r"[\W_]", "", key.rpartition("/")[2]).lower()


def _is_alike(key: str, other: str) -> bool:
    """Whether the other is called after it, as `shop-hotfix`, `trees/shop/night` and `shop/web` are after `shop`."""
    words = re.findall(r"[^\W_]+", "/".join(other.lower().split("/")[-2:]))
    return _name(key) in ("".join(words[start:end]) for start, end in combinations(range(len(words) + 1), 2))
