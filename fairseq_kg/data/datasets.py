"""The datasets that the fairseq tasks load."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from fairseq.data import LanguagePairDataset, data_utils
from torch import Tensor

from fairseq_kg.data.data_bin import IndexedTokenDataset
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from fairseq_kg.tokenization.tokens import PAD

type Sample = dict[str, Any]


def pad_sequences(sequences: Iterable[Any]) -> Tensor:
    """Stack token sequences into a right-padded [sequence_count, max_length] tensor."""
    return data_utils.collate_tokens(list(map(torch.as_tensor, sequences)), PAD)


class TokenTensorDataset(IndexedTokenDataset):
    def __getitem__(self, index: int) -> Tensor:  # type: ignore[override]
        return torch.from_numpy(super().__getitem__(index))


class ReferencePairDataset(LanguagePairDataset):
    """Adds the reference translations to a batch, because its targets may contain tags."""

    references: TokenTensorDataset | None = None

    def collater(self, samples: list[Sample], pad_to_length: Any = None) -> Sample:
        batch = super().collater(samples, pad_to_length)
        if batch and self.references is not None:
            batch["reference"] = pad_sequences(self.references[index] for index in batch["id"].tolist())
        return batch


class GraphSequenceDataset:
    """Token sequences built on access: the names of `entity_ids`, or with `relation_ids` their queries."""

    def __init__(self, graph: TokenizedGraph, entity_ids: np.ndarray, relation_ids: np.ndarray | None = None):
        self._graph, self._entity_ids, self._relation_ids = graph, entity_ids, relation_ids
        self.sizes = graph.name_lengths[entity_ids] + (relation_ids is not None)

    def __len__(self) -> int:
        return len(self._entity_ids)

    def __getitem__(self, index: int) -> Tensor:
        if self._relation_ids is None:
            return torch.tensor(self._graph.get_name_tokens(self._entity_ids[index]))
        return torch.tensor(self._graph.encode_query(self._entity_ids[index], int(self._relation_ids[index])))
