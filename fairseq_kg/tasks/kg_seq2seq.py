"""The task kg_seq2seq: a Transformer learns `head relation -> tail`, and the inverse (the paper's eq. 1)."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq.data import LanguagePairDataset
from fairseq.sequence_scorer import SequenceScorer
from fairseq.tasks import register_task
from torch import Tensor

from fairseq_kg.data.datasets import GraphSequenceDataset, Sample
from fairseq_kg.data.tokenized_graph import GRAPH_FILE, TokenizedGraph, get_tokenizer_path
from fairseq_kg.decoding.trie_search import TrieSearch
from fairseq_kg.tasks.base import ABSENT_FILE_DIGEST, KGTask, KGTaskConfig
from kge.errors import InputError
from kge.utils.console import format_flag
from kge.utils.storage import hash_file

_FREE_GENERATION_OPTIONS = (
    "sampling",
    "prefix_size",
    "constraints",
    "diverse_beam_groups",
    "print_alignment",
)


@dataclass
class KGSeq2SeqConfig(KGTaskConfig):
    free_generation: bool = field(
        default=False, metadata={"help": "do not constrain outputs to the graph's names"}
    )


@register_task("kg_seq2seq", dataclass=KGSeq2SeqConfig)
class KGSeq2SeqTask(KGTask):
    def __init__(self, cfg: KGSeq2SeqConfig, graph: TokenizedGraph):
        super().__init__(cfg, graph)
        self.graph = graph

    @classmethod
    def setup_task(cls, cfg: KGSeq2SeqConfig, **kwargs: Any) -> KGSeq2SeqTask:
        return cls(cfg, TokenizedGraph(Path(cfg.data)))

    @cached_property
    def trie_search(self) -> TrieSearch:
        return TrieSearch(self.graph.name_tokens)

    def compute_fingerprints(self) -> dict[Path, str]:
        """With subword tokens, adding entities and triples does not invalidate checkpoints."""
        graph, tokenizer_path = self.graph, get_tokenizer_path(self.graph.directory)
        vocabulary = repr([graph.relations.names, graph.tokenizer is None and graph.entities.names])
        return {
            graph.directory / GRAPH_FILE: hashlib.sha256(vocabulary.encode()).hexdigest(),
            tokenizer_path: hash_file(tokenizer_path) if graph.tokenizer else ABSENT_FILE_DIGEST,
        }

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any) -> None:
        examples = self.graph.get_examples(split)
        source = GraphSequenceDataset(self.graph, examples.anchors, examples.relations)
        target = GraphSequenceDataset(self.graph, examples.targets)
        self.datasets[split] = LanguagePairDataset(
            *(source, source.sizes, self.src_dict, target, target.sizes, self.tgt_dict),
            left_pad_source=self.cfg.left_pad_source,
            shuffle=split == "train",
        )

    def get_interactive_tokens_and_lengths(
        self, lines: Sequence[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        sources = []
        for line in lines:
            if len(fields := [text.strip() for text in line.split("\t")]) != 3:
                raise InputError(f"expected a tab-separated head, relation and tail, not {line!r}")
            sources.append(torch.tensor(self.graph.encode_query(*self.graph.parse_query(*fields))))
        return sources, [len(source) for source in sources]

    def build_generator(self, models: Any, args: Any, *extra_args: Any, **kwargs: Any) -> Any:
        flags = [
            format_flag(name)
            for name in _FREE_GENERATION_OPTIONS
            if getattr(args, name, None) not in (None, False, -1)
        ]
        if flags and not self.cfg.free_generation:
            raise InputError(f"{flags[0]} requires --free-generation")
        return super().build_generator(models, args, *extra_args, **kwargs)

    def inference_step(self, generator: Any, models: Any, sample: Sample, *args: Any, **kwargs: Any) -> Any:
        if self.cfg.free_generation or isinstance(generator, SequenceScorer):
            return super().inference_step(generator, models, sample, *args, **kwargs)
        beams = self.trie_search.find_best_entities(
            models, sample["net_input"]["src_tokens"], generator.beam_size
        )
        return [
            [_build_hypothesis(self.graph.get_name_tokens(entity_id), score) for entity_id, score in beam]
            for beam in beams
        ]


def _build_hypothesis(name_tokens: list[int], score: float) -> Sample:
    """Assign the whole name's `score` to its first token."""
    scores = torch.zeros(len(name_tokens))
    scores[0] = score
    return {
        "tokens": torch.tensor(name_tokens),
        "score": score,
        "positional_scores": scores,
        "alignment": None,
    }
