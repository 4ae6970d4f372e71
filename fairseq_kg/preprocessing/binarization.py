"""Streaming, parallel annotation of one split into its binary files."""

import logging
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import batched
from pathlib import Path

import joblib
import numpy as np

from fairseq_kg.annotation import disputes
from fairseq_kg.annotation.annotator import ANNOTATOR_DIRECTORY, INDEX_DIRECTORY, Annotator
from fairseq_kg.annotation.disputes import NameUse
from fairseq_kg.config import Inputs
from fairseq_kg.data import data_bin
from fairseq_kg.data.data_bin import Side
from fairseq_kg.formats.parallel import Pair
from fairseq_kg.linking import NameIndex
from fairseq_kg.preprocessing.pairs import MAX_TRAINING_CHARACTERS, is_trainable_pair, iter_pairs
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer, Tokenizer
from fairseq_kg.tokenization.tokens import EOS, TAGS
from kge.utils.console import track_progress

_CHUNK_SIZE = 2000
_PAIRS_PER_WORKER = 30_000  # a worker takes seconds to start

log = logging.getLogger(__name__)


def write_split(inputs: Inputs, split: str, pair_count: int, directory: Path) -> dict[str, int]:
    """Annotate the `pair_count` pairs of `split` into the data-bin `directory`, and return their counts."""
    training = split == "train"
    pairs = filter(is_trainable_pair, iter_pairs(inputs, split)) if training else iter_pairs(inputs, split)
    chunks = batched(pairs, _CHUNK_SIZE, strict=False)
    worker_count = max(1, min(joblib.cpu_count(), pair_count // _PAIRS_PER_WORKER))
    parallel, job_id = joblib.Parallel(worker_count, return_as="generator", batch_size=1), uuid.uuid4()
    jobs = (
        joblib.delayed(_annotate_chunk)(directory, inputs.spm, job_id, chunk, training) for chunk in chunks
    )
    counts: Counter[str] = Counter()
    uses: Counter[NameUse] = Counter()
    with ExitStack() as stack:
        report_progress = stack.enter_context(track_progress(f"preparing {split}", pair_count))
        files = {
            side: stack.enter_context(data_bin.get_side_path(directory, split, side).open("wb"))
            for side in _get_sides(training)
        }
        for sides, chunk_counts, chunk_uses in parallel(jobs):
            for side, tokens in sides.items():
                files[side].write(tokens.tobytes())
            counts.update(chunk_counts)
            uses.update(chunk_uses)
            report_progress(counts["pairs"], "")
    _load_annotator.cache_clear()
    if training:
        annotator_directory = directory / ANNOTATOR_DIRECTORY
        glossary = NameIndex(annotator_directory / INDEX_DIRECTORY).glossary if uses else None
        _log_disputed_names(disputes.write_disputed_names(annotator_directory, uses, glossary))
    if skipped_count := pair_count - counts["pairs"]:
        log.warning(
            "skipped %d training pairs with a side that is empty or over %d characters",
            skipped_count,
            MAX_TRAINING_CHARACTERS,
        )
    return {**counts, "left_out": skipped_count}


def _log_disputed_names(names: list[tuple[str, str]]) -> None:
    if names:
        log.info(
            "%d names get no constraint because most training references contradict them, such as %s",
            len(names),
            "; ".join(f"{mention} -> {name}" for mention, name in names[:3]),
        )


def _get_sides(training: bool) -> tuple[Side, ...]:
    return "source", "target", "sizes" if training else "reference"


@lru_cache(1)
def _load_annotator(directory: Path, spm: Path | None, job_id: uuid.UUID) -> tuple[Annotator, Tokenizer]:
    """Also load the baseline's tokenizer. `job_id` invalidates the cache, since workers are reused."""
    annotator = Annotator(directory)
    return annotator, SentencePieceTokenizer(
        spm
    ) if spm and annotator.config.word_level else annotator.tokenizer


def _annotate_chunk(
    directory: Path, spm: Path | None, job_id: uuid.UUID, chunk: Sequence[Pair], training: bool
) -> tuple[dict[Side, np.ndarray], Counter[str], Counter[NameUse]]:
    annotator, plain_tokenizer = _load_annotator(directory, spm, job_id)
    sides: dict[Side, list[int]] = {side: [] for side in _get_sides(training)}
    counts = Counter(pairs=len(chunk), linked_pairs=0, links=0, tags=0, target_tokens=0)
    uses: Counter[NameUse] = Counter()
    for (line, reference), mentions in zip(
        chunk, annotator.link_lines([line for line, _ in chunk]), strict=True
    ):
        source, target = annotator.encode_pair(line, mentions, reference, training)
        sides["source"] += source
        sides["target"] += target
        if not training:
            sides["reference"] += [*annotator.tokenizer.encode_losslessly(" " + reference), EOS]
        elif mentions or annotator.config.word_level or annotator.config.pretrained:
            sides["sizes"] += (len(plain_tokenizer.encode(" " + text)) + 1 for text in (line, reference))
        else:
            sides["sizes"] += len(source), len(target)
        counts["target_tokens"] += len(target)
        if mentions := [mention for mention in mentions if mention.entity]:
            counts.update(linked_pairs=1, links=len(mentions), tags=sum(token in TAGS for token in target))
            if annotator.config.uses_target_names:
                uses.update(disputes.iter_name_uses(line, mentions, reference))
    return {side: np.array(tokens, data_bin.TOKEN_DTYPE) for side, tokens in sides.items()}, counts, uses
