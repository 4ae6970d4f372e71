"""The weights of a model directory, in CTranslate2's format.

CTranslate2 vocabularies are strings, so a token, an entity or a role is named by its decimal ID.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_kg.tokenization import tokens
from kge.utils.storage import write_json

MODEL_FILE, WEIGHTS_DIRECTORY = "model.json", "ctranslate2"
KIND, FORMAT = "translation model", 1


def write_weights(
    spec: Any,
    token_ids: Sequence[int],
    factors: Mapping[str, np.ndarray],
    max_positions: int,
    directory: Path,
    start_token_id: int = tokens.EOS,
) -> None:
    """Save a CTranslate2 `spec` and model.json in `directory`.

    `token_ids` names the rows of the embeddings. Each of `factors` is a [row_count, embed_dim] table whose
    rows are added to the source embeddings.
    """
    from ctranslate2.specs import common_spec  # imports torch

    spec.register_source_vocabulary(list(map(str, token_ids)))
    spec.register_target_vocabulary(list(map(str, token_ids)))
    spec.encoder.embeddings_merge = np.int8(common_spec.EmbeddingsMerge.ADD)
    for name, table in factors.items():
        spec.encoder.embeddings.append(common_spec.EmbeddingsSpec())
        spec.encoder.embeddings[-1].weight = table
        # Row 0 is the null feature, which is also used for unknown values.
        spec.register_source_vocabulary(
            [str(tokens.UNK), *(f"{name[0]}{row}" for row in range(1, len(table)))]
        )
    spec.config.bos_token = spec.config.decoder_start_token = str(start_token_id)
    spec.config.eos_token, spec.config.unk_token = str(tokens.EOS), str(tokens.UNK)
    spec.validate()
    spec.optimize()
    (directory / WEIGHTS_DIRECTORY).mkdir()
    spec.save(str(directory / WEIGHTS_DIRECTORY))
    write_json(
        directory / MODEL_FILE, {"format": FORMAT, "factors": list(factors), "positions": max_positions}
    )
