"""`python -m training.facts` fits the reader of facts, writes its weights into the package, and prints its figures."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch

from sessionmem.derive.facts import Beliefs, network
from sessionmem.derive.facts.comparing import Judge
from sessionmem.derive.facts.network import Network
from sessionmem.derive.facts.vocabulary import VECTORS
from sessionmem.derive.reader.network import Array
from training.facts import exchanges, fitting, pairs, subjects, vocabulary
from training.facts.examples import Examples
from training.facts.exchanges import Block
from training.facts.inventing import Inventor

FOLDS = 3
_INVENTED = 4  # people for each written one, to train the judge
_STEPS = {"stated": 24, "asked": 24}  # Coarse steps make most of these weights nought, which packs well.


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.facts", description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="labelled exchanges; by default training/exchanges")
    parser.add_argument("--weights", type=Path, default=network.WEIGHTS, help="write the weights here instead")
    parser.add_argument("--passes", type=int, default=fitting.PASSES)
    parser.add_argument("--vocabulary", action="store_true", help="first make the words' vectors anew")
    given = parser.parse_args()
    torch.set_num_threads(1)  # The networks are too small to gain from more, and the result is the same on every run.
    try:
        files = [exchanges.load(path) for path in given.files or sorted(exchanges.FOLDER.glob("*.txt"))]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if len(files) < FOLDS:
        parser.error(f"Each of {FOLDS} networks is tested on files of its own. Give at least that many.")
    if given.vocabulary:
        np.savez_compressed(VECTORS, allow_pickle=False, **vocabulary.build())
    weights, figures = train(files, given.passes)
    np.savez_compressed(given.weights, allow_pickle=False, **weights)
    print(figures)


def train(files: Sequence[list[Block]], passes: int) -> tuple[dict[str, Array], str]:
    """Each member of the vote leaves out a third of the files. What it finds there trains and tests the rest."""
    members, unseen, invented = [], [], []
    for fold in range(FOLDS):
        own = [block for number, blocks in enumerate(files) if number % FOLDS != fold for block in blocks]
        members.append(fitting.fit(Examples(own, fold), fold, passes))
        reader, inventor = Network(stored(members[-1:], subjects.fit(own, 2 * passes))), Inventor(Random(FOLDS + fold))
        unseen += [(block, pairs.found(block, reader)) for blocks in files[fold::FOLDS] for block in blocks]
        invented += [pairs.found(inventor.block(), reader) for _ in range(_INVENTED * len(own) // 2)]
    judge = pairs.fit([*(found for _, found in unseen), *invented])
    weights = stored(members, subjects.fit([block for blocks in files for block in blocks], 2 * passes) | judge)
    return weights, _figures(unseen, Network(weights).judge)


def stored(members: Sequence[dict[str, Array]], others: dict[str, Array]) -> dict[str, Array]:
    """The members' arrays side by side, and the others, as bytes with a step for each column."""
    arrays: dict[str, Array] = {}
    for name, values in ({name: np.stack([one[name] for one in members]) for name in members[0]} | others).items():
        largest = np.abs(values).max(axis=None if name == "rarity" else -2, keepdims=True)
        step = (largest / _STEPS.get(name, 63) + 1e-9).astype(np.float64)
        arrays |= {name: (values / step).round().astype(np.int8), f"{name} step": step}
    return arrays


def _figures(unseen: Sequence[tuple[Block, pairs.Found]], judge: Judge) -> str:
    kept, junk, right, replaced, wrong = [], [], [], [], []
    for block, found in unseen:
        beliefs, marks = Beliefs(judge), {said.id: own for said, own in found}
        for said, own in found:
            beliefs.add(said)
            right += [mark.subject == said.claim.slot for mark in own]
        held = [mark for said, own in found for mark in own if 2 * len(said.quotes[0][1]) >= len(mark.words)]
        kept += [mark in held for mark in block.marks]
        refs = {said.ref for said, _ in found}
        junk += [f"u{number}" in refs for number, turn in enumerate(block.turns) if not turn.marks]
        ended = [(marks[old.latest.id], marks[old.successor.id]) for old in beliefs.all if old.successor]
        wrong += [pairs.link(new, old) == "~" for old, new in ended if old]
        corrections = [mark for mark in block.marks if ">" in mark.links.values()]
        replaced += [any(mark in new for _, new in ended) for mark in corrections]
    figures = {
        "facts kept": kept,
        "junk kept": junk,
        "subjects that are right": right,
        "corrections that replace": replaced,
        "replacements that are wrong": wrong,
    }
    return "\n".join(f"{name}: {sum(cases) / (len(cases) or 1):.3f} of {len(cases)}" for name, cases in figures.items())


if __name__ == "__main__":
    main()
