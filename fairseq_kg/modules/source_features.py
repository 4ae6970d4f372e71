"""The entity and role embeddings that the encoders add to the source's token embeddings."""

import math
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_kg.tokenization import tokens

FEATURE_DEFAULTS = {"train_entity_vectors": False, "entity_dropout": 0.1}


def add_feature_args(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--train-entity-vectors",
        action="store_true",
        help="update the entity vectors, which are frozen by default",
    )
    parser.add_argument(
        "--entity-dropout", type=float, help="fraction of training sentences whose entity vectors are dropped"
    )


class SourceFeatures(nn.Module):
    """Adds to each token's embedding its projected entity vector and the embedding of its role in a hint.

    Concatenating [word; entity] and projecting to `embed_dim` equals word' + W entity. The word embedding
    absorbs its half of the projection, and can stay tied to the decoder's. Zero initialization consumes no
    random numbers, so every method starts as the same function, and a pretrained model starts unchanged.

    Adam moves every weight at about the same rate, so W times a unit vector would move sqrt(width) times as
    fast as a token's embedding, and accumulate as much more noise. The parameter is therefore W / gain. A
    state dict holds W itself, and the gain is a power of 2, so that the conversion is exact.

    Args:
        task: Provides the entity vectors, and whether the data has hints.
        embed_dim: The width of a token's embedding.
        args: The flags of `add_feature_args`.
        relative_rate: The learning rate of a projected vector, divided by that of a token's embedding.
    """

    def __init__(self, task: Any, embed_dim: int, args: Namespace, relative_rate: float = 1.0):
        super().__init__()
        vectors = task.load_entity_vectors()
        if vectors is not None and args.train_entity_vectors:
            self.vectors = nn.Parameter(vectors)
        else:
            self.register_buffer("vectors", vectors, persistent=False)
        self.projection = None if vectors is None else nn.Parameter(torch.zeros(embed_dim, vectors.shape[1]))
        self.roles = nn.Parameter(torch.zeros(len(tokens.ROLES), embed_dim)) if task.has_hints else None
        self.dropout = args.entity_dropout
        if vectors is not None:
            self.gain = 2.0 ** math.ceil(math.log2(relative_rate / math.sqrt(vectors.shape[1])))
            self.register_state_dict_post_hook(_multiply_by_gain)
            self.register_load_state_dict_pre_hook(_divide_by_gain)

    def forward(self, embeddings: Tensor, source: Tensor) -> Tensor:
        """Map `embeddings` [batch, length, embed_dim] and packed `source` tokens [batch, length]."""
        if self.projection is not None:
            entities = tokens.get_entity_row(source)
            if self.training and self.dropout:
                # A name added after training has no vector, so the model must not depend on one.
                entities = entities * (torch.rand(len(entities), 1, device=entities.device) >= self.dropout)
            vectors = nn.functional.embedding(entities, self.vectors, padding_idx=0)
            embeddings = embeddings + nn.functional.linear(vectors, self.gain * self.projection)
        if self.roles is not None:
            embeddings = embeddings + nn.functional.embedding(
                tokens.get_role(source), self.roles, tokens.TEXT
            )
        return embeddings

    @torch.no_grad()
    def export_tables(self) -> dict[str, np.ndarray]:
        """Return pre-projected [row_count, embed_dim] tables: CTranslate2 cannot project merged factors."""
        entities = None if self.projection is None else self.vectors @ (self.gain * self.projection).T
        tables = {"entity": entities, "role": self.roles}
        return {name: table.detach().numpy() for name, table in tables.items() if table is not None}


def _multiply_by_gain(features: SourceFeatures, state_dict: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state_dict[f"{prefix}projection"] = state_dict[f"{prefix}projection"] * features.gain


def _divide_by_gain(features: SourceFeatures, state_dict: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if (key := f"{prefix}projection") in state_dict:
        state_dict[key] = state_dict[key] / features.gain


def remove_hidden_tokens(source: Tensor) -> Tensor:
    """Compact `source` [batch, length] to its visible tokens: [batch, max_visible_length], right-padded."""
    is_visible = tokens.is_visible(source) & (source != tokens.PAD)
    indices = (~is_visible).int().argsort(dim=1, stable=True)[:, : int(is_visible.sum(1).max())]
    return source.masked_fill(~is_visible, tokens.PAD).gather(1, indices)
