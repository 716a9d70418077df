"""The networks, in the order of fitting. Each learns from what the earlier ones make of projects they never saw."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from sessionmem.derive.reader import Stretch, findings, grouping
from sessionmem.derive.reader.network import Model
from sessionmem.derive.reader.sheet import Sheet
from training import answering, linking, reading
from training.fitting import Arrays, Cases, Loss, Recipe, each_target, fit
from training.labels import FOLDS
from training.sessions import Labelled

RECIPES = {
    "roles": Recipe(steps=1800, decay=0.5, noise=0.2, members=5),
    "user's roles": Recipe(widths=(32, 16), steps=800, batch=256, decay=0.5),
    "ties": Recipe(steps=2500, decay=0.3, noise=0.15, members=2),
    "listing": Recipe(widths=(32, 16), steps=600, decay=0.7),
    "owning": Recipe(steps=800, decay=1, noise=0.5),
    "ranking": Recipe(steps=1000, batch=32, decay=0.5, noise=0.3, members=5),
    "answering": Recipe(widths=(32, 16), steps=400, decay=1, members=10),
}


class Training:
    """`arrays` has the weights without each fold, and last those that learnt from all."""

    def __init__(self, sessions: Sequence[Labelled], effort: float = 1) -> None:
        self._effort = effort  # the share of each recipe's steps
        self.sessions, self.archived = sessions, [one for one in sessions if not one.is_excerpt]
        self.arrays: list[Arrays] = [{} for _ in range(FOLDS + 1)]

    def run(self) -> None:
        self.learn_to_read()
        stretches = self.read()
        self.network("owning", (linking.owning(one, stretches[id(one)], self.model(one)) for one in self.sessions))
        self.learn_to_answer(list(answering.searched(self.archived)), answering.Shelf(self.archived, stretches))

    def learn_to_read(self) -> None:
        self.stage("wording", reading.Wording(self.sessions).fit)
        anyones, users = zip(
            *(both for one in self.sessions for both in reading.roles(one, self.model(one))), strict=True
        )
        self.network("roles", [anyones])
        self.network("user's roles", [users])
        for one, part in ((each, part) for each in self.sessions for part in each.parts):
            grouping.assign_roles(Sheet(part.passages), part.edits, self.model(one))
        self.network("ties", map(reading.ties, self.sessions))
        self.network("listing", (reading.listing(one, self.model(one)) for one in self.sessions))

    def read(self) -> dict[int, list[Stretch]]:
        """Each session's stretches, by its `id`."""
        return {
            id(one): [findings.read(one.session.id, part.passages, part.edits, self.model(one)) for part in one.parts]
            for one in self.sessions
        }

    def learn_to_answer(self, questions: Sequence[answering.Asked], shelf: answering.Shelf) -> None:
        self.stage("telling words", partial(answering.telling, self.archived))
        lists = [(asked, shelf.shortlist(asked, self.model(asked.one))) for asked in questions]
        self.network("ranking", (answering.ranking_cases(*both) for both in lists), answering.among_rows)
        self.network("answering", (answering.answering_cases(q, listed, self.model(q.one)) for q, listed in lists))

    def model(self, one: Labelled) -> Model:
        """The weights so far that never saw this session's project."""
        return Model(self.arrays[one.fold])

    def network(self, name: str, cases: Iterable[Iterable[Cases]], loss: Loss = each_target) -> None:
        recipe = replace(RECIPES[name], steps=max(round(RECIPES[name].steps * self._effort), 20))
        self.stage(name, partial(fit, name, [case for own in cases for case in own], recipe, loss=loss))

    def stage(self, name: str, fitted: Callable[[int], Arrays]) -> None:
        print(f"Fitting {name}", file=sys.stderr, flush=True)
        for without, arrays in enumerate(self.arrays):
            arrays |= fitted(without)
