"""Loading of a Hugging Face translation model, by name or from a directory. Remote code is never run."""

import os
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_kg.config import require_extra
from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.modules.hub_languages import select_language_code
from fairseq_kg.tokenization import pretrained
from fairseq_kg.tokenization.pretrained import PretrainedTokenizer
from fairseq_kg.tokenization.tokenizers import SPACE_MARK
from kge.errors import InputError
from kge.utils.listings import verify_directory
from kge.utils.storage import write_json

# A model family prefixes either the source with the target language, or each side with its language.
_TARGET_LANGUAGE_TOKEN = re.compile(r">>(\w{2,3}(?:_\w+)?)<<|▁?<2([a-z]{2,3}(?:[_-]\w+)?)>")
_PER_SIDE_LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})|([a-z]{2})_[A-Z]{2}")
_DEFAULT_MAX_POSITIONS = 512


class ModelLoadError(InputError):
    """transformers cannot find, download or parse a file of the model."""


def _import_transformers() -> Any:
    """Import and silence transformers on demand: it is optional, and translating must not import it."""
    # For a repository with only .bin weights, transformers starts a second download that delays exit.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    with require_extra("pretrained"):
        import transformers
    warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")  # its normalizer is not used
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


class HubModel:
    """The model `name`, loaded on first use. `dropout` overrides the rate in its configuration."""

    def __init__(self, name: str, dropout: float | None = None):
        self.name = name
        if Path(name).is_dir():
            verify_directory(Path(name))
        with self._report_load_errors() as transformers:
            self.config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not self.config.is_encoder_decoder:
            raise InputError(f"expected an encoder-decoder model, not {self.config.model_type}", name)
        for attribute in ("dropout", "dropout_rate"):
            if dropout is not None and hasattr(self.config, attribute):
                setattr(self.config, attribute, dropout)
        self.max_positions: int = getattr(self.config, "max_position_embeddings", _DEFAULT_MAX_POSITIONS)

    @cached_property
    def model(self) -> Any:
        with self._report_load_errors() as transformers:
            model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
                self.name,
                config=self.config,
                dtype="float32",
                trust_remote_code=False,
                output_loading_info=True,
            )
        if missing_keys := sorted(report["missing_keys"]):  # transformers initializes them at random
            raise InputError(
                f"the checkpoint lacks {len(missing_keys)} weight(s), such as {missing_keys[0]}", self.name
            )
        return model

    @cached_property
    def tokenizer(self) -> Any:
        with self._report_load_errors() as transformers:
            return transformers.AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return self.tokenizer.get_vocab() | getattr(self.tokenizer, "lang_token_to_id", {})

    def list_subwords(self) -> list[str]:
        """Return the subword token of each ID, or "" for a special token."""
        tokenizer, vocabulary = self.tokenizer, self._vocabulary
        is_sentencepiece = any(token.startswith(SPACE_MARK) for token in vocabulary)
        if not is_sentencepiece or getattr(tokenizer, "separate_vocabs", False):
            raise InputError(
                "only models with one SentencePiece vocabulary for both languages can be used", self.name
            )
        special_ids = {*tokenizer.all_special_ids, *getattr(tokenizer, "lang_token_to_id", {}).values()}
        tokens = [""] * self.config.vocab_size
        for token, token_id in vocabulary.items():
            if (
                token_id < len(tokens)
                and token_id not in special_ids
                and not _TARGET_LANGUAGE_TOKEN.fullmatch(token)
            ):
                tokens[token_id] = token
        return tokens

    def write_tokenizer(self, directory: Path, *languages: str) -> None:
        """Write the files that `PretrainedTokenizer` reads, with the prompt for any pair of `languages`."""
        tokenizer, tokens = self.tokenizer, self.list_subwords()
        prompt, output_prefix = self.get_language_prompts(*languages) if languages else ([], [])
        symbols = {name: getattr(tokenizer, f"{name}_token_id") for name in ("pad", "eos", "unk")}
        document = {**symbols, "prompt": prompt, "output_prefix": output_prefix, "pieces": tokens}
        write_json(directory / PretrainedTokenizer.file_name, {"format": pretrained.FORMAT, **document})
        if hasattr(tokenizer, "backend_tokenizer"):
            tokenizer.backend_tokenizer.save(str(directory / pretrained.TOKENIZERS_FILE))
            return
        files = (
            getattr(tokenizer, "spm_files", None)
            or [getattr(tokenizer, "spm_file", None) or tokenizer.vocab_file] * 2
        )
        for file, name in zip(files, (pretrained.SOURCE_FILE, pretrained.TARGET_FILE), strict=True):
            shutil.copyfile(file, directory / name)

    def get_language_prompts(self, source: str, target: str) -> tuple[list[int], list[int]]:
        """Return the token IDs that prefix the source and the output to select this language pair."""
        pair = get_primary_language(source), get_primary_language(target)
        tasks = getattr(self.config, "task_specific_params", None) or {}
        prompts = {
            match.groups(): settings["prefix"]
            for task, settings in tasks.items()
            if (match := re.fullmatch(r"translation_(\w+)_to_(\w+)", task)) and "prefix" in settings
        }
        if language_ids := _find_language_tokens(self._vocabulary, _PER_SIDE_LANGUAGE_TOKEN):
            if self.config.decoder_start_token_id != self.tokenizer.eos_token_id:
                raise InputError("this model's language token scheme is not supported", self.name)
            source_id = self._select_language_token(source, language_ids, is_target=False)
            return [source_id], [self._select_language_token(target, language_ids, is_target=True)]
        model_languages = [
            getattr(self.tokenizer, side, None) or "" for side in ("source_lang", "target_lang")
        ]
        # A Marian model may name a group of languages instead, which cannot be checked.
        is_supported = all(
            len(code) != 2 or code == requested for code, requested in zip(model_languages, pair, strict=True)
        )
        if not is_supported or (prompts and pair not in prompts):
            pairs = ", ".join("{} to {}".format(*codes) for codes in prompts or [model_languages])
            raise InputError(f"this model translates only {pairs}", self.name)
        if language_ids := _find_language_tokens(self._vocabulary, _TARGET_LANGUAGE_TOKEN):
            token_id = self._select_language_token(target, language_ids, is_target=True)
            # MADLAD's token is a part of the text, so SentencePiece puts a space mark before it.
            is_preceded_by_space = self.tokenizer.convert_ids_to_tokens(token_id).startswith("<2")
            return [self._vocabulary[SPACE_MARK], token_id] if is_preceded_by_space else [token_id], []
        return self.tokenizer.encode(prompts.get(pair, "").strip(), add_special_tokens=False), []

    def _select_language_token(self, language: str, language_ids: dict[str, int], is_target: bool) -> int:
        if (code := select_language_code(language, language_ids, is_target)) is None:
            raise InputError(
                f"this model has no language {language}; it has {' '.join(sorted(language_ids))}", self.name
            )
        return language_ids[code]

    @contextmanager
    def _report_load_errors(self) -> Iterator[Any]:
        """Yield the transformers module, and convert any error in the block to an `InputError`."""
        transformers = _import_transformers()
        try:
            yield transformers
        except Exception as error:  # the hub, JSON, safetensors and torch raise unrelated exception types
            cause = str(error).strip().partition("\n")[0]
            raise ModelLoadError(
                f"this cannot be loaded as a Hugging Face translator: {cause}", self.name
            ) from None


def _find_language_tokens(vocabulary: dict[str, int], pattern: re.Pattern[str]) -> dict[str, int]:
    return {
        match[match.lastindex or 0]: token_id
        for token, token_id in vocabulary.items()
        if (match := pattern.fullmatch(token))
    }
