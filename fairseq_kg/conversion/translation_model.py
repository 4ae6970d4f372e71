"""Export of checkpoints to a self-contained model directory with CTranslate2 weights."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from ctranslate2.converters import fairseq as converter
from ctranslate2.specs import TransformerSpec, common_spec

from fairseq_kg.annotation import annotator
from fairseq_kg.config import to_paths
from fairseq_kg.conversion import ctranslate2_weights, pretrained_model
from fairseq_kg.conversion.checkpoints import load_averaged_model
from fairseq_kg.models.kg_transformer import KGTransformer
from fairseq_kg.tasks.kg_translation import KGTranslationConfig, KGTranslationTask
from kge.errors import InputError
from kge.utils.listings import verify_directory
from kge.utils.storage import write_directory_atomically

_ACTIVATIONS = {"relu": common_spec.Activation.RELU, "gelu": common_spec.Activation.GELU}
_UNSUPPORTED_OPTIONS = (
    "no_token_positional_embeddings",
    "adaptive_softmax_cutoff",
    "no_cross_attention",
    "cross_self_attention",
)


def export(data_bin: Path, checkpoints: Sequence[Path], out: Path) -> None:
    """Export a kg_translation model for `Translator`.

    Args:
        data_bin: The directory that the model was trained on.
        checkpoints: One checkpoint, or several to average.
        out: The model directory to write.
    """
    task = KGTranslationTask.setup_task(KGTranslationConfig(data=str(data_bin)))
    model = load_averaged_model(task, to_paths(checkpoints))
    factors = model.encoder.features.export_tables()
    verify_directory(task.annotator.directory)  # its copy gets new checksums
    with write_directory_atomically(out, ctranslate2_weights.KIND) as temporary_path:
        shutil.copytree(task.annotator.directory, temporary_path / annotator.ANNOTATOR_DIRECTORY)
        if task.is_pretrained:
            pretrained_model.write_pretrained_weights(model.hub_model, factors, temporary_path)
        else:
            token_ids = range(len(task.target_dictionary))
            ctranslate2_weights.write_weights(
                _build_spec(model), token_ids, factors, min(model.max_positions()), temporary_path
            )


@torch.no_grad()
def _build_spec(model: KGTransformer) -> Any:
    cfg = model.cfg
    unsupported = [name for name in _UNSUPPORTED_OPTIONS if getattr(cfg, name)]
    unsupported += [f"activation_fn {cfg.activation_fn}"] * (str(cfg.activation_fn) not in _ACTIVATIONS)
    unsupported += [
        f"decoder_{name} different from the encoder's"
        for name in ("attention_heads", "normalize_before")
        if getattr(cfg.encoder, name) != getattr(cfg.decoder, name)
    ]
    if unsupported:
        raise InputError(f"a model with {', '.join(unsupported)} cannot be exported; use fairseq-generate")
    spec = TransformerSpec.from_config(
        (len(model.encoder.layers), len(model.decoder.layers)),
        cfg.encoder.attention_heads,
        pre_norm=cfg.encoder.normalize_before,
        activation=_ACTIVATIONS[str(cfg.activation_fn)],
        layernorm_embedding=cfg.layernorm_embedding,
    )
    model.requires_grad_(False)
    converter.set_transformer_encoder(spec.encoder, model.encoder)
    converter.set_transformer_decoder(spec.decoder, model.decoder)
    return spec
