"""The sentence pairs of each split."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairseq_kg.config import Inputs
from fairseq_kg.formats.parallel import Pair, read_pairs
from kge.errors import InputError

MAX_TRAINING_CHARACTERS = 1000  # per sentence


def iter_pairs(inputs: Inputs, split: str) -> Iterator[Pair]:
    for corpus in inputs.splits[split]:
        yield from read_pairs(corpus, *inputs.languages)


def read_sides(inputs: Inputs, corpus: Path) -> tuple[list[str], list[str]]:
    """Return the source lines and the reference lines of `corpus`."""
    pairs = list(read_pairs(corpus, *inputs.languages))
    return [source for source, _ in pairs], [target for _, target in pairs]


def count_pairs(inputs: Inputs) -> dict[str, int]:
    """Count the pairs of each split. This reads all text, so invalid input is reported before any work."""
    counts = {split: sum(1 for _ in iter_pairs(inputs, split)) for split in inputs.splits}
    if not any(map(is_trainable_pair, iter_pairs(inputs, "train"))):
        raise InputError(
            f"no training pair has 1 to {MAX_TRAINING_CHARACTERS} characters on each side", inputs.train[0]
        )
    return counts


def hash_splits(inputs: Inputs) -> dict[str, str]:
    """Return a digest of each split's text that is independent of the file format."""
    return {split: _hash_pairs(iter_pairs(inputs, split)) for split in inputs.splits}


def _hash_pairs(pairs: Iterable[Pair]) -> str:
    digest = hashlib.sha256()
    for source, target in pairs:
        digest.update(f"{source}\n{target}\n".encode())
    return digest.hexdigest()


def is_trainable_pair(pair: Pair) -> bool:
    return all(0 < len(side) <= MAX_TRAINING_CHARACTERS for side in pair)
