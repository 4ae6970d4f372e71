"""Cached conversion of a Hugging Face translation model to a model directory."""

import hashlib
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from fairseq_kg.annotation import annotator, disputes
from fairseq_kg.conversion import ctranslate2_weights
from fairseq_kg.linking import build_index
from fairseq_kg.modules.hub_languages import get_default_model, suggest_model
from fairseq_kg.modules.hub_model import HubModel, ModelLoadError
from fairseq_kg.tokenization.pretrained import PretrainedTokenizer
from kge.errors import InputError
from kge.utils.storage import write_directory_atomically

_REVISION = 1  # increment to invalidate cached conversions

log = logging.getLogger(__name__)


def get_converted_model(name: str | None, source_lang: str, target_lang: str) -> Path:
    """Return the cached conversion of the model `name`, converting it if necessary.

    A cache hit makes no request to the hub. A local model is converted again when its files change.
    """
    name = name or get_default_model(source_lang, target_lang)
    files = [
        (path.resolve(), path.stat().st_size, path.stat().st_mtime_ns)
        for path in sorted(Path(name).glob("*"))
    ]
    key = hashlib.sha256(repr((_REVISION, name, files, source_lang, target_lang)).encode()).hexdigest()[:12]
    cache_directory = Path(os.environ.get("FAIRSEQ_KG_CACHE") or user_cache_path("fairseq-kg")).expanduser()
    directory = cache_directory / f"{re.sub(r'[^A-Za-z0-9-]', '_', Path(name).name)}-{key}"
    if not (directory / ctranslate2_weights.MODEL_FILE).exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(directory.with_suffix(".lock")):
            if not (directory / ctranslate2_weights.MODEL_FILE).exists():
                log.info("converting %s, once, into %s", name, directory)
                _convert_model(name, source_lang, target_lang, directory)
    return directory


def _open_model(name: str, source_lang: str, target_lang: str) -> HubModel:
    try:
        return HubModel(name)
    except ModelLoadError as error:
        if name != get_default_model(source_lang, target_lang):
            raise
        raise InputError(
            f"there is no default model for {source_lang} to {target_lang}, or the hub cannot be reached; "
            f"pass {suggest_model(source_lang, target_lang)} as the model ({error})"
        ) from None


def _convert_model(name: str, source_lang: str, target_lang: str, output_directory: Path) -> None:
    hub_model = _open_model(name, source_lang, target_lang)
    with write_directory_atomically(output_directory, ctranslate2_weights.KIND) as temporary_path:
        directory = temporary_path / annotator.ANNOTATOR_DIRECTORY
        config = annotator.AnnotatorConfig("kg", source_lang, target_lang, hints=True, pretrained=True)
        config.write_json(directory)
        hub_model.write_tokenizer(directory, source_lang, target_lang)
        disputes.write_disputed_names(directory, {})
        build_index(directory / annotator.INDEX_DIRECTORY, None, (), source_lang, target_lang)
        write_pretrained_weights(hub_model, {}, temporary_path)


def write_pretrained_weights(hub_model: HubModel, factors: Mapping[str, np.ndarray], directory: Path) -> None:
    """Write the weights to a model `directory` that already contains the annotator."""
    import torch
    from ctranslate2.converters.transformers import _MODEL_LOADERS

    config = hub_model.model.config
    if (loader := _MODEL_LOADERS.get(type(config).__name__)) is None:
        raise InputError(f"CTranslate2 cannot run a model of the type {config.model_type}", hub_model.name)
    with torch.no_grad():
        spec = loader.get_model_spec(hub_model.model.requires_grad_(False))
    tokenizer_path = directory / annotator.ANNOTATOR_DIRECTORY / PretrainedTokenizer.file_name
    token_ids = PretrainedTokenizer(tokenizer_path).token_ids
    row_token_ids = token_ids[: spec.get_target_vocabulary_size()]  # without Marian's padding row
    start_token_id = token_ids[config.decoder_start_token_id]
    if start_token_id not in row_token_ids:
        start_token_id = row_token_ids[0]
    ctranslate2_weights.write_weights(
        spec, row_token_ids, factors, hub_model.max_positions, directory, start_token_id
    )
