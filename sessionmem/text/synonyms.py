"""Words that programmers use for one another. A small embedding model does not know that a crash may be a panic."""

from functools import cache

from sessionmem.text.words import stem

_GROUPS = """
crash panic segfault die abort, hang freeze stall stuck deadlock, slow sluggish latency lag
fast quick speed performance, bug defect flaw fault, error failure exception, broken break regression worse
flaky intermittent nondeterministic, fix repair resolve patch, workaround hack bypass, cause reason culprit
leak unbounded grow, race concurrent parallel, collision conflict clash contention, corrupt malformed invalid garbled
missing absent lack nil null, empty blank, stale outdated obsolete deprecated legacy, duplicate twice double repeated
unused dead, wrong incorrect mismatch, delete remove removal drop erase prune purge, add introduce insert append
create generate scaffold, change modify edit alter update, rename name, move relocate, replace swap switch substitute
copy clone mirror, upgrade bump migrate migration, revert undo rollback restore, refactor restructure rewrite cleanup
merge combine squash, split divide chunk batch, shrink reduce lower decrease, increase raise grow
hide invisible ignore exclude skip, start begin launch boot, stop quit exit terminate kill shutdown, finish complete
run execute invoke, retry reattempt, wait block sleep, cancel abort interrupt, resume continue, enable activate
disable deactivate, install setup, reject refuse deny decline, allow permit accept, check verify validate confirm
find discover spot detect notice, show display print render, save store persist, load read, send push upload
download fetch pull, publish release ship deploy, parse decode deserialize, encode serialize marshal
convert transform, sort order, filter exclude, search lookup query grep, compile build
format formatter prettier gofmt, lint linter clippy eslint ruff, test spec, benchmark measure profile
mock fake stub shim, fixture sample example, review reviewer finding feedback, log logger trace
debug diagnose investigate, choose pick select decide settle, suggest propose recommend, ask request, explain describe
postpone defer later, folder directory dir, repository repo, library package dependency crate module
function method helper routine, argument parameter param, flag option switch, setting config configuration preference
variable var, environment env, field property attribute, list array slice, dictionary dict map, string text
number integer int count, type class struct, database db sql, table schema, record row entry, id identifier
hash digest checksum sha, cache memoize, queue backlog, server backend host, service daemon, client frontend
endpoint route handler, reply response answer, url link address, connection socket, network http, protocol wire
timeout deadline, limit cap budget quota maximum threshold, minimum floor, login signin authentication auth
logout signout, credential password secret token, permission approval authorization, vulnerability exploit security
encrypt cipher, certificate cert tls ssl, user account, admin root, documentation docs readme guide, comment docstring
plan roadmap, summary overview, task todo ticket issue, ci pipeline workflow, container docker image
terminal shell console, cli command, script tool, plugin extension addon, ui interface screen page, dialog modal popup
picture image screenshot photo, colour color theme, style css, click tap press, memory ram heap, disk storage
size large big huge, small tiny, thread worker goroutine, lock mutex, job cron schedule, date time timestamp
version release, prerelease alpha beta, production prod, development dev, temporary temp tmp, warning notice alert
message notification, email mail, whitespace newline indentation, default fallback, old previous
"""


def synonyms(word: str) -> list[str]:
    """Words that may stand for a folded word, in any of its forms."""
    own = stem(word)
    return [other for other in _by_stem().get(own, ()) if stem(other) != own]


@cache
def _by_stem() -> dict[str, dict[str, None]]:
    related: dict[str, dict[str, None]] = {}
    for group in _GROUPS.replace("\n", ",").split(","):
        for word in group.split():
            related.setdefault(stem(word), {}).update(dict.fromkeys(group.split()))
    return related
