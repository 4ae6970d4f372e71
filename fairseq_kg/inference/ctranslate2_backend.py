"""Beam search and scoring with CTranslate2."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, Self, TypedDict

import ctranslate2
import joblib

from fairseq_kg.config import Device, Precision
from fairseq_kg.conversion.ctranslate2_weights import FORMAT, MODEL_FILE, WEIGHTS_DIRECTORY
from fairseq_kg.decoding.postprocessing import Hypothesis
from fairseq_kg.tokenization import tokens
from kge.errors import InputError
from kge.utils.devices import select_device
from kge.utils.listings import verify_directory
from kge.utils.storage import read_json
from kge.utils.validation import parse_document

_MAX_OUTPUT_TOKENS = 256
_MAX_BATCH_TOKENS = {"cpu": 1024, "cuda": 4096}
_MAX_SCORING_BATCH_TOKENS = {"cpu": 192, "cuda": 4096}  # scoring holds the logits of all tokens at once
_PADDING_ALLOWANCE = 1.25
_FACTORS = {"entity": tokens.get_entity_row, "role": tokens.get_role}


class _ModelDocument(TypedDict):
    format: int
    factors: list[Literal["entity", "role"]]
    positions: int


class CTranslate2Backend:
    """A loaded CTranslate2 model, whose vocabulary is token IDs written as strings.

    Args:
        model_directory: Contains model.json and the converted weights.
        beam_size: Also the number of hypotheses returned for each source.
        precision: Defaults to "int8" on the CPU and "float32" on a GPU.
        device: Defaults to the GPU if CTranslate2 can use it.
        output_prefix: Token IDs forced at the start of every output, and omitted from results.
    """

    def __init__(
        self,
        model_directory: Path,
        beam_size: int,
        precision: Precision | None,
        device: Device | None,
        output_prefix: Sequence[int],
    ):
        path = model_directory / MODEL_FILE
        document = parse_document(_ModelDocument, read_json(path, FORMAT), path)
        self.positions = document["positions"]
        self._factors = {name[0]: _FACTORS[name] for name in document["factors"]}
        self.beam_size, self._prefix = beam_size, list(map(str, output_prefix))
        self.max_output_length = min(_MAX_OUTPUT_TOKENS, self.positions - 1) - len(self._prefix)
        self._allows_unknown = True
        self._active_executors: set[ThreadPoolExecutor] = set()  # shared with the copies of this backend
        verify_directory(model_directory / WEIGHTS_DIRECTORY)
        # CTranslate2 needs its own CUDA version, which may differ from the one installed with torch.
        select_device(
            device,
            detect_gpu=ctranslate2.get_cuda_device_count,
            initialize=partial(self._load_model, model_directory / WEIGHTS_DIRECTORY, precision),
            fallback_warning="translating on the CPU, because CTranslate2 cannot use the GPU",
        )

    def _load_model(self, weights_directory: Path, precision: Precision | None, device: str) -> None:
        self.device, self.worker_count = device, 1 if device == "cuda" else joblib.cpu_count()
        self.precision: Precision = precision or ("float32" if device == "cuda" else "int8")
        load_model = partial(ctranslate2.Translator, str(weights_directory), device, intra_threads=1)
        if device == "cuda":
            self._model = load_model(compute_type=self.precision, inter_threads=1)
            self.score_hypotheses([[tokens.EOS]], [[tokens.UNK]])  # the first matmul loads cuBLAS
            return
        try:
            self._model = load_model(compute_type=self.precision, inter_threads=self.worker_count)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"the weights cannot be loaded: {error}", weights_directory) from None

    def replace_options(
        self,
        max_beam_size: int | None = None,
        max_output_length: int | None = None,
        allows_unknown: bool = True,
    ) -> Self:
        """Return a backend that shares this model, and restricts the search further."""
        backend = copy(self)
        backend.beam_size = min(self.beam_size, max_beam_size or self.beam_size)
        backend._allows_unknown = self._allows_unknown and allows_unknown
        backend.max_output_length = min(self.max_output_length, max_output_length or self.max_output_length)
        return backend

    def generate_hypotheses(self, sources: Sequence[list[int]]) -> list[list[Hypothesis]]:
        """Return the beam search hypotheses of each source, best first."""
        formatted_sources, prefix_length = list(map(self._format_source, sources)), len(self._prefix)

        def translate_batch(indices: list[int]) -> list[list[Hypothesis]]:
            results = self._model.translate_batch(
                [formatted_sources[index] for index in indices],
                [self._prefix] * len(indices) if self._prefix else None,
                beam_size=self.beam_size,
                num_hypotheses=self.beam_size,
                max_decoding_length=self.max_output_length + prefix_length,
                disable_unk=not self._allows_unknown,
            )
            return [
                [Hypothesis(list(map(int, output[prefix_length:]))) for output in result.hypotheses]
                for result in results
            ]

        return self._map_batches(
            translate_batch, list(map(len, formatted_sources)), _MAX_BATCH_TOKENS[self.device]
        )

    def score_hypotheses(self, sources: Sequence[list[int]], outputs: Sequence[list[int]]) -> list[float]:
        """Return the total log-probability of each output given its source."""
        return list(map(sum, self.score_tokens(sources, outputs)))

    def score_tokens(self, sources: Sequence[list[int]], outputs: Sequence[list[int]]) -> list[list[float]]:
        """Return the log-probability of each token of each output, and then that of EOS."""
        formatted_sources = list(map(self._format_source, sources))

        def score_batch(indices: list[int]) -> list[list[float]]:
            results = self._model.score_batch(
                [formatted_sources[index] for index in indices],
                [[*self._prefix, *map(str, outputs[index])] for index in indices],
            )
            return [result.log_probs[len(self._prefix) :] for result in results]

        lengths = list(map(max, map(len, formatted_sources), map(len, outputs), strict=True))
        return self._map_batches(score_batch, lengths, _MAX_SCORING_BATCH_TOKENS[self.device])

    def _map_batches[T](
        self, function: Callable[[list[int]], list[T]], lengths: list[int], max_tokens: float
    ) -> list[T]:
        """Call `function` on batches of the indices of `lengths`, and return its results in index order.

        CTranslate2 can do the batching itself, but it ignores Ctrl-C until all batches are finished.
        """
        batches: list[list[int]] = []
        # Smaller batches occupy all workers, but only waste time if concurrent calls occupy them already.
        if (share := self.worker_count // (len(self._active_executors) + 1)) > 1:
            max_tokens = min(max_tokens, _PADDING_ALLOWANCE * sum(lengths) / share)
        for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
            if not batches or (len(batches[-1]) + 1) * lengths[batches[-1][0]] > max_tokens:
                batches.append([])
            batches[-1].append(index)
        executor = ThreadPoolExecutor(self.worker_count)
        self._active_executors.add(executor)
        try:
            results = chain.from_iterable(executor.map(function, batches))
            results_by_index = dict(zip(chain.from_iterable(batches), results, strict=True))
        finally:
            self._active_executors.remove(executor)
            executor.shutdown(wait=False, cancel_futures=True)
        return [results_by_index[index] for index in range(len(lengths))]

    def _format_source(self, source: list[int]) -> list[str]:
        """Format each token and its factors in CTranslate2's source feature syntax."""
        visible_tokens = tokens.filter_visible(source)
        columns = [[str(tokens.get_token_id(token)) for token in visible_tokens]]
        columns += (
            [f"{initial}{get_factor(token)}" for token in visible_tokens]
            for initial, get_factor in self._factors.items()
        )
        return list(map("￨".join, zip(*columns, strict=True)))
