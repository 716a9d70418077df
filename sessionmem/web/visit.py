"""What a page is given, what it gives back, and how pages name each other."""

import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, urlencode

from sessionmem import config, terminal
from sessionmem.answers import html
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Result

if TYPE_CHECKING:
    from jinja2 import Environment

    from sessionmem.answers.sessions import ListedSession
    from sessionmem.answers.show import Shown
    from sessionmem.archive import Archive


class Wanted(NamedTuple):
    """A request for `/page/name`. `values` are those of its query and its form."""

    is_post: bool
    page: str
    name: str
    values: dict[str, str]


class Reply(NamedTuple):
    text: str
    status: int = 200
    kind: str = "text/html"
    location: str | None = None


class Visit:
    """One request, with the archive that answers it."""

    def __init__(self, archive: "Archive", root: str, wanted: Wanted) -> None:
        self.archive, self.name, self.link = archive, wanted.name, partial(link, root)
        self._root, self._values = root, wanted.values

    def text(self, name: str) -> str | None:
        """A value, or None if it is missing or blank."""
        return self._values.get(name, "").strip() or None

    def texts(self, *names: str) -> dict[str, Any]:
        """Those of the values that were given, as keyword arguments."""
        return {name: value for name in names if (value := self.text(name))}

    def number(self, name: str, default: int) -> int:
        value = self.text(name) or str(default)
        if not (value.isdecimal() and len(value) < 10):
            raise UsageError(f"{name} is {terminal.clip(value, 40)!r} in the address. Give a whole number.")
        return int(value)

    def page(self, template: str, *results: Result, **values: object) -> Reply:
        """The template, with what the results warn of above it."""
        warnings = list(dict.fromkeys(warning for result in results for warning in result.warnings))
        return Reply(_render(self._root, template, any(result.stale for result in results), warnings, values))

    def event(self, ref: str, *, raw: bool = False) -> "Shown":
        """One event alone. A session's id is refused, since all of its events would be read."""
        if self.archive.show(ref, limit=1).focus is None:
            raise NotFoundError(f"{ref!r} is a session, and this page is for one event. Open it from the session.")
        return self.archive.show(ref, context=0, raw=raw)

    def sessions(self, *ids: str) -> "dict[str, ListedSession]":
        """Those of them that are archived, with their titles."""
        found = self.archive.sessions(ids=ids).sessions if ids else ()
        return {session.id: session for session in found}

    def session(self, name: str | None) -> "ListedSession | None":
        return self.sessions(name).get(name) if name else None

    def command(self, *words: str) -> str:
        """A command line for the reader to copy. It names the archive, unless that is the usual one."""
        named = [] if self.archive.path == config.archive_folder(None) else ["--archive", str(self.archive.path)]
        return shlex.join(["sessionmem", *words, *named])

    def go_to(self, address: str) -> Reply:
        return Reply("", 303, location=address)


def link(root: str, page: str = "", name: str = "", /, **query: object) -> str:
    """A page's address. Values that are None, false or empty are left out."""
    path = "/".join([root, page, quote(name, safe=":", errors="replace")] if name else [root, page])
    given = urlencode({key: value for key, value in query.items() if value}, errors="replace")
    return path + (f"?{given}" if given else "") + (f"#{name}" if page == "event" else "")


def problem(root: str | None, status: int, title: str, message: str) -> Reply:
    """A page that says why there is no other. Without `root` it tells nothing of this run."""
    return Reply(_render(root, "problem.html", False, (), {"title": title, "message": message}), status)


def local(time: str | None, form: str = "{0.day} {0:%b %Y, %H:%M}") -> str:
    """An instant in this machine's time zone, which is the reader's."""
    if not time:
        return "no time"
    try:
        return form.format(datetime.fromisoformat(time).astimezone())
    except (ValueError, OverflowError, OSError):
        return terminal.when(time)


def day(time: str | None) -> str:
    return local(time, "{0.day} {0:%b %Y}")


def plain(text: str) -> str:
    """Prose without the marks of Markdown's code and bold, for a place where it is not rendered."""
    return text.replace("`", "").replace("**", "")


def _render(root: str | None, template: str, stale: bool, warnings: Sequence[str], values: dict[str, object]) -> str:
    return _environment(root).get_template(template).render(values, stale=stale, warnings=warnings)


def _pairs(items: Iterable[object], value: str = "", label: str = "") -> list[tuple[object, object]]:
    """The options of a menu: two attributes of each item, or else the item twice."""
    return [(getattr(item, value, item), getattr(item, label, item)) for item in items]


@cache
def _environment(root: str | None) -> "Environment":
    environment = html.environment("sessionmem.web")
    environment.filters |= {
        "when": local,
        "day": day,
        "age": terminal.age,
        "folder": terminal.folder_name,
        "plain": plain,
        "pairs": _pairs,
    }
    environment.globals["link"] = root and partial(link, root)
    return environment
