"""The data-bin format. `SPLIT.SIDE.bin` holds little-endian int64 tokens; EOS ends each sentence."""

from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from fairseq_kg.config import Method
from fairseq_kg.tokenization.tokens import EOS
from kge.errors import InputError
from kge.utils.listings import verify_file
from kge.utils.storage import read_json
from kge.utils.validation import parse_document

MANIFEST_FILE = "corpus.json"
ENTITIES_FILE = "entities.safetensors"
PRETRAINED_DIRECTORY = "pretrained"
FORMAT = 1
TOKEN_DTYPE = np.dtype("<i8")
_CORRUPTION_MESSAGE = "the file is damaged or truncated; prepare the data again"

# "target" is the training target, including tags. "reference" is the unannotated text of a held-out split.
# "sizes" holds the unannotated source and target length of each training pair.
Side = Literal["source", "target", "reference", "sizes"]


class _SplitCounts(TypedDict):
    pairs: int
    linked_pairs: int
    links: int
    tags: int
    target_tokens: int
    left_out: int


class _Manifest(TypedDict):
    format: int
    method: Method
    splits: dict[str, _SplitCounts]


def _read_pair_count(directory: Path, split: str) -> int:
    path = directory / MANIFEST_FILE
    splits = parse_document(_Manifest, read_json(path, FORMAT), path)["splits"]
    if split not in splits:
        raise InputError(f"there is no split {split!r}, only {', '.join(splits)}", directory)
    return splits[split]["pairs"]


def get_side_path(directory: Path, split: str, side: Side) -> Path:
    return directory / f"{split}.{side}.bin"


def read_batching_sizes(directory: Path, split: str) -> np.ndarray:
    """Return [2, pairs] lengths. Training uses unannotated lengths, so all methods get the same batches."""
    if split != "train":
        return np.stack([IndexedTokenDataset(directory, split, side).sizes for side in ("source", "target")])
    path = get_side_path(directory, split, "sizes")
    verify_file(path)
    sizes = np.fromfile(path, TOKEN_DTYPE)
    if len(sizes) != 2 * _read_pair_count(directory, split):
        raise InputError(_CORRUPTION_MESSAGE, path)
    return sizes.reshape(-1, 2).T.copy()


class IndexedTokenDataset:
    """One side of a split, memory-mapped."""

    def __init__(self, directory: Path, split: str, side: Side):
        pair_count = _read_pair_count(directory, split)
        self._arguments, self._path = (directory, split, side), get_side_path(directory, split, side)
        verify_file(self._path)
        self._tokens = np.memmap(
            self._path, TOKEN_DTYPE, "r", shape=self._path.stat().st_size // TOKEN_DTYPE.itemsize
        )
        self._ends = np.flatnonzero(self._tokens == EOS) + 1
        self.sizes = np.diff(self._ends, prepend=0)
        if len(self) != pair_count:
            raise InputError(_CORRUPTION_MESSAGE, self._path)

    def __reduce__(self) -> tuple[type, tuple[Path, str, Side]]:
        """Pickle the arguments only, so that a data loader worker maps the file instead of copying it."""
        return type(self), self._arguments

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: int) -> np.ndarray:
        return np.array(self._tokens[self._ends[index] - self.sizes[index] : self._ends[index]])
