"""`python -m training DATA` fits the reader, writes its weights into the package, and prints its figures."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from sessionmem.derive.reader.network import WEIGHTS
from training import measuring, scripts
from training.sessions import gather
from training.stages import Training


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with transcripts and */labels/*.json")
    parser.add_argument("--archives", type=Path, help="keep the archives here, so that a second run embeds nothing")
    parser.add_argument("--weights", type=Path, default=WEIGHTS, help="write the weights here instead")
    parser.add_argument("--trial", action="store_true", help="try the data folder: few dialogues, and few steps")
    given = parser.parse_args()
    torch.set_num_threads(1)  # The networks are too small to gain from more, and the result is the same on every run.
    if given.trial and given.weights == WEIGHTS:
        parser.error("A trial gives poor weights. Say with --weights where they should go.")
    dialogues = sorted(scripts.FOLDER.glob("*.txt"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.archives or Path(scratch)).resolve()
        training = Training(
            gather(given.data, folder, dialogues[-1:] if given.trial else dialogues), 0.02 if given.trial else 1
        )
        training.run()
        np.savez_compressed(given.weights, allow_pickle=False, **training.arrays[-1])
        print(measuring.table(measuring.measure(training.archived, training.arrays, folder)))


if __name__ == "__main__":
    main()
