"""The task kg_translation: every translation method, on a data-bin from `fairseq-kg prepare`."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import register_task
from torch import Tensor

from fairseq_kg.annotation.annotator import CONFIG_FILE, Annotator
from fairseq_kg.data import data_bin, entity_vectors
from fairseq_kg.data.datasets import ReferencePairDataset, Sample, TokenTensorDataset, pad_sequences
from fairseq_kg.decoding.constrained import decode_with_constraints
from fairseq_kg.decoding.postprocessing import AnnotatedSource, Hypothesis
from fairseq_kg.tasks.base import ABSENT_FILE_DIGEST, KGTask, KGTaskConfig
from fairseq_kg.tasks.fairseq_backend import FairseqBackend, build_fairseq_hypothesis, convert_fairseq_beams
from fairseq_kg.tokenization import tokens
from kge.errors import InputError
from kge.utils.storage import hash_file


@dataclass
class KGTranslationConfig(KGTaskConfig):
    """The method and the languages are read from the data-bin."""


@register_task("kg_translation", dataclass=KGTranslationConfig)
class KGTranslationTask(KGTask):
    def __init__(self, cfg: KGTranslationConfig, annotator: Annotator):
        super().__init__(cfg, annotator.tokenizer)
        self.annotator = annotator
        self.has_hints, self.is_pretrained = annotator.config.hints, annotator.config.pretrained
        self.entities_path = self.directory / data_bin.ENTITIES_FILE

    @classmethod
    def setup_task(cls, cfg: KGTranslationConfig, **kwargs: Any) -> KGTranslationTask:
        annotator = Annotator(Path(cfg.data))
        source, target = annotator.config.languages
        if (cfg.source_lang or source, cfg.target_lang or target) != (source, target):
            raise InputError(f"this data-bin was prepared for {source} to {target}", cfg.data)
        cfg.source_lang, cfg.target_lang = source, target
        return cls(cfg, annotator)

    def compute_fingerprints(self) -> dict[Path, str]:
        files = self.annotator.tokenizer_file, self.entities_path
        return {
            self.annotator.directory / CONFIG_FILE: self._hash_method(self.annotator.config.method),
            **{path: hash_file(path) if path.exists() else ABSENT_FILE_DIGEST for path in files},
        }

    def compute_equivalent_fingerprints(self) -> set[str]:
        return set(map(self._hash_method, self.annotator.config.equivalent_methods))

    def _hash_method(self, method: str) -> str:
        return hashlib.sha256((method + " with hints" * self.has_hints).encode()).hexdigest()

    def load_entity_vectors(self) -> Tensor | None:
        return (
            torch.from_numpy(entity_vectors.read_table(self.entities_path))
            if self.entities_path.exists()
            else None
        )

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        source, target = (TokenTensorDataset(self.directory, split, side) for side in ("source", "target"))
        source_sizes, target_sizes = data_bin.read_batching_sizes(self.directory, split)
        self.datasets[split] = dataset = ReferencePairDataset(
            *(source, source_sizes, self.src_dict, target, target_sizes, self.tgt_dict),
            left_pad_source=self.cfg.left_pad_source,
            left_pad_target=self.cfg.left_pad_target,
            shuffle=split == "train",
            pad_to_multiple=self.cfg.required_seq_len_multiple,
        )
        if split != "train":
            dataset.references = TokenTensorDataset(self.directory, split, "reference")

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if self.is_pretrained and getattr(cfg, "arch", None) != "kg_pretrained":
            raise InputError("data from `prepare --pretrained` requires --arch kg_pretrained")
        model, method = super().build_model(cfg, from_checkpoint), self.annotator.method
        if method.uses_mentions and not getattr(model, "supports_source_features", False):
            raise InputError(f"the method {method.name} requires --arch kg_transformer or one of its sizes")
        return model

    def get_interactive_tokens_and_lengths(
        self, lines: Sequence[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        sources = map(self.annotator.encode_source, lines, self.annotator.link_lines(lines), strict=True)
        tensors = [torch.tensor(source) for source in sources]
        return tensors, [len(tensor) for tensor in tensors]

    def inference_step(
        self, generator: Any, models: Any, sample: Sample, prefix_tokens: Any = None, constraints: Any = None
    ) -> list[list[Sample]]:
        """Generate, and restore the names in the hypotheses and in the target, which callers score next."""
        beams = convert_fairseq_beams(
            super().inference_step(generator, models, sample, prefix_tokens, constraints)
        )
        batch, tokenizer = sample["net_input"]["src_tokens"], self.annotator.tokenizer
        rows = [[token for token in row if token != tokens.PAD] for row in batch.tolist()]
        sources = [AnnotatedSource(row, tokenizer, self.annotator.config.target_lang) for row in rows]
        if "reference" in sample:
            sample["target"] = sample["reference"]
        elif sample.get("target") is not None:
            targets = (Hypothesis(row[: row.index(tokens.EOS)]) for row in sample["target"].tolist())
            sample["target"] = pad_sequences(
                target.token_ids
                for target in map(AnnotatedSource.restore_names, sources, targets, strict=True)
            )
        if isinstance(generator, SequenceGenerator) and prefix_tokens is None and constraints is None:
            backend = FairseqBackend(generator, models, self.target_dictionary, batch.device)
            sentences = decode_with_constraints(sources, beams, backend)
            sources = [sentence.source for sentence in sentences]
            beams = [sentence.beam for sentence in sentences]
        return [
            list(map(build_fairseq_hypothesis, ranked))
            for ranked in map(AnnotatedSource.rank_hypotheses, sources, beams, strict=True)
        ]
