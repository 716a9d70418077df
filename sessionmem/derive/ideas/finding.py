"""One session's mentions of ideas, and its deeds."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sessionmem.derive import grouped
from sessionmem.derive.dialogue import Exchange, phrasing
from sessionmem.derive.entities import Lifecycle
from sessionmem.derive.ideas import Deed, Mention, wording
from sessionmem.derive.reach import REACH
from sessionmem.derive.reader import ROLES, Passage, Stretch
from sessionmem.derive.records import DerivedSession
from sessionmem.derive.work import Commit, Edit, by_place, is_outside, is_prose, topic_of
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_IDEA = ROLES.index("idea")
_REQUEST = 8  # sentences
_LIKELY = -6  # eighths of log odds


def mentions(
    session: DerivedSession, found: Iterable[Lifecycle], stretches: Sequence[Stretch], annotated: Collection[str]
) -> Iterator[Mention]:
    """`found` are its ideas with the user's corrections. `annotated` are the events that a user's model has read."""
    passages = {(one.ref, one.number): one for stretch in stretches for one in stretch.passages}
    homes = {(quote.ref, quote.text): passages.get((quote.ref, quote.passage)) for quote in session.dialogue.ideas}
    for lifecycle in found:
        raised, *judged = lifecycle.transitions
        passage = homes.get((raised.refs[0], lifecycle.name))
        is_sure = judged or raised.refs[0] in annotated or not passage or _is_likely(lifecycle.name, passage)
        yield Mention(
            text=lifecycle.name,
            raised=raised,
            judged=tuple(judged),
            session=session.session.id,
            by_user=bool(passage and passage.by == "user"),
            is_lead=not is_sure,
            title=session.session.title,
            anywhere=not session.session.cwd,
        )


def _is_likely(text: str, passage: Passage) -> bool:
    """What an agent says while it plans or works is mostly about to be done, so there the reader must be surer."""
    odds = int.from_bytes(passage.roles[_IDEA : _IDEA + 1], signed=True)
    by_user = passage.by == "user"
    is_sure = by_user or odds >= (_LIKELY if passage.place in ("final", "pull request") else 0)
    return is_sure and wording.is_proposal(text, is_likely=odds >= 0, by_user=by_user)


def deeds(session: DerivedSession) -> Iterator[Deed]:
    works = [work for episode in session.episodes for work in (episode.work, episode.delegated)]
    edits = sorted((edit for work in works for edit in work.edits if not is_outside(edit.path)), key=by_place)
    makers = {edit: own for episode in session.episodes for edit, own in episode.makers.items()}
    turns = [turn for turn in session.dialogue.turns if turn.said]
    messages = {message.ref: message for message in session.messages}

    def number(edit: Edit) -> int:
        return bisect_right(turns, edit.event, key=lambda turn: turn.start) - 1

    def stated(texts: Iterable[tuple[str, str]], made: Sequence[Edit], commit: Commit | None = None) -> Iterator[Deed]:
        kept = [edit for edit in made if not edit.reverted_by]
        if 2 * len(kept) <= len(made) or (place := number(kept[0])) < 0:
            return
        asked = turns[place].said
        if not (asked and asked.ref in messages and (began := messages[asked.ref].time)):
            return
        code = [edit for edit in kept if not is_prose(edit.path)]
        last, changed = commit or (code or kept)[-1], topic_of((code or kept)[:REACH])
        decisions = tuple(dict.fromkeys(one.id for edit in code or kept for one in makers.get(edit, ())))
        for ref, text in texts:
            if (shown := wording.terms(text) & changed) and not wording.is_tentative(text):
                refs = tuple(dict.fromkeys((last.ref, ref)))
                yield Deed(
                    text,
                    refs,
                    began,
                    commit.session if commit else None,
                    last.time,
                    tuple(sorted(shown)),
                    not code,
                    decisions,
                )

    taken = grouped(edits, lambda edit: edit.committed_in)
    for commit in (commit for work in works for commit in work.commits if commit.stands and commit.via != "revert"):
        yield from stated([(commit.ref, commit.last_subject)], taken.get(commit.ref, ()), commit)
    for place, made in grouped(edits, number).items():
        yield from stated(_said(turns[place], messages) if place >= 0 else (), made)


def _said(turn: Exchange, messages: Mapping[str, StoredEvent]) -> Iterator[tuple[str, str]]:
    """What a turn was asked for and how its reply opens, if it was finished and nothing is said to have failed."""
    if not (turn.said and turn.reply and (request := messages.get(turn.said.ref))) or wording.falls_short(
        turn.reply.text
    ):
        return
    if not phrasing.is_document(request.text):
        yield from ((request.ref, one) for one in prose.sentences(phrasing.own_words(request.text))[:_REQUEST])
    yield from ((turn.reply.ref, one) for one in prose.split(turn.reply.text)[:1])
