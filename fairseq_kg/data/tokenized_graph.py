"""A graph as token sequences, for the task kg_seq2seq: `relation head -> tail`, and the inverse.

A directed relation is one token. An entity is the subword tokens of its name, or one token. Entities that
share a name are disambiguated by a numeric suffix, whose digits are the tag tokens.
"""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import numpy as np

import kge
from fairseq_kg.linking.surface_forms import strip_qualifier
from fairseq_kg.tokenization.pretrained import PretrainedTokenizer
from fairseq_kg.tokenization.tokenizers import SentencePieceTokenizer, Tokenizer
from fairseq_kg.tokenization.tokens import EOS, PAD, get_token_id
from kge.errors import InputError
from kge.utils.storage import read_arrays, report_corruption
from kge.utils.validation import parse_document

GRAPH_DIRECTORY = "graph"  # in both a data-bin and an exported model
GRAPH_FILE = "graph.safetensors"
WEIGHTS_FILE = "weights.safetensors"  # in an exported model
FORMAT = 1
SPLITS = ("train", "valid", "test")
MAX_NAME_TOKENS = 32  # longer names are truncated
_WILDCARD = "?"
_NAME_WITH_IDENTIFIER, _SURROGATE = re.compile(r".* \[(.+)\]"), re.compile(r"[\ud800-\udfff]")

log = logging.getLogger(__name__)


class GraphHeader(TypedDict):
    format: int
    first_relation: int  # the token ID of directed relation 0, and so the number of name tokens
    whole_entities: bool
    language: str


def get_tokenizer_path(graph_directory: Path) -> Path:
    """Return the file of the subword tokenizer: a pretrained model's vocabulary, or a SentencePiece model."""
    path = graph_directory / PretrainedTokenizer.file_name
    return path if path.exists() else graph_directory / SentencePieceTokenizer.file_name


def load_tokenizer(graph_directory: Path) -> Tokenizer:
    path = get_tokenizer_path(graph_directory)
    return (PretrainedTokenizer if path.name == PretrainedTokenizer.file_name else SentencePieceTokenizer)(
        path
    )


def encode_name(tokenizer: Tokenizer, name: str) -> list[int]:
    return list(map(get_token_id, tokenizer.encode_losslessly(" " + name)[:MAX_NAME_TOKENS]))


class TokenizedGraph:
    """The graph stored in `parent`, which is a data-bin or a model directory."""

    def __init__(self, parent: Path):
        self.directory = parent / GRAPH_DIRECTORY
        if not (path := self.directory / GRAPH_FILE).is_file():
            raise InputError(
                "this directory was not created by `fairseq-kg graph prepare` or `export`", parent
            )
        arrays, document = read_arrays(path, FORMAT)
        if "spellings" not in arrays:
            raise InputError("this file is not a tokenized graph", path)
        header = parse_document(GraphHeader, document, path)
        self.first_relation, self.language = header["first_relation"], header["language"]
        self.tokenizer = None if header["whole_entities"] else load_tokenizer(self.directory)
        self.name_tokens = arrays["spellings"]  # [entity_count, max_length]: tokens, EOS, then padding
        with report_corruption(path):
            self.name_lengths = (self.name_tokens != PAD).sum(1)
            self.splits = {split: arrays[split] for split in SPLITS}
            text = json.loads(arrays["text"].tobytes())
            self.names: list[str] = text["names"]
            labels = [kge.Label(*label) for label in text["labels"]]
            self.entities = kge.Vocabulary("entity", text["entities"], labels)
            self.relations = kge.Vocabulary("relation", text["relations"], labels)

    def __len__(self) -> int:
        return self.first_relation + 2 * len(self.relations.names)

    def get_triples(self, split: str) -> np.ndarray:
        if not len(self.splits.get(split, ())):
            raise InputError(f"the graph has no {split} triples", self.directory.parent)
        return self.splits[split]

    def get_examples(self, split: str) -> kge.TripleIndex:
        """Return both directions of a split's triples. An empty valid split falls back to train."""
        use_train = split == "valid" and not len(self.splits[split])
        return kge.TripleIndex(self.get_triples("train" if use_train else split))

    def get_sizes(self, split: str) -> np.ndarray:
        """Return the maximum of the source length and the target length for each example."""
        examples = self.get_examples(split)
        return np.maximum(1 + self.name_lengths[examples.anchors], self.name_lengths[examples.targets])

    @cached_property
    def known_triples(self) -> kge.TripleIndex:
        return kge.TripleIndex(np.concatenate(list(self.splits.values())))

    def get_name_tokens(self, entity_id: int) -> list[int]:
        return self.name_tokens[entity_id, : self.name_lengths[entity_id]].tolist()

    def encode_query(self, anchor: int | str, relation_id: int) -> list[int]:
        """Encode a directed relation and an `anchor`: an entity ID, or a name that is not in the graph."""
        if not isinstance(anchor, str):
            return [self.first_relation + relation_id, *self.get_name_tokens(anchor)]
        assert self.tokenizer
        return [self.first_relation + relation_id, *encode_name(self.tokenizer, anchor), EOS]

    def parse_query(self, head: str | None, relation: str, tail: str | None) -> tuple[int | str, int]:
        """Return the anchor and the directed relation ID of a triple whose head or tail is None or "?"."""
        is_wildcard = [side is None or side.strip() == _WILDCARD for side in (head, tail)]
        name = " ".join(((tail if is_wildcard[0] else head) or "").split())
        if not name or sum(is_wildcard) != 1:
            raise InputError(f"expected a name on one side of the relation and {_WILDCARD} on the other")
        if _SURROGATE.search(name):
            raise InputError(f"the name {name!a} is not UTF-8")
        relation_id = 2 * self.relations.get_id(relation) + is_wildcard[0]
        match = _NAME_WITH_IDENTIFIER.fullmatch(name)
        for candidate in (name, match[1] if match else name, strip_qualifier(name)):
            if candidate in self.entities:
                return self.entities.get_id(candidate), relation_id
        if not self.tokenizer:
            self.entities.get_id(name)  # raises an InputError that suggests similar names
        suggestions = self.entities.suggest_names(name)
        log.warning("%r is not in the graph, so it is read as a new name; nearest: %s", name, suggestions)
        return name, relation_id

    def find_entity(self, tokens: Sequence[int]) -> int | None:
        """Return the ID of the entity that `tokens` name, under any segmentation of its name."""
        return self._ids_by_tokens.get(tuple(tokens), self._ids_by_name.get(self._decode_text(tokens)))

    def decode(self, tokens: Iterable[int]) -> str:
        """Format a name, with its identifier if it is ambiguous, or a query as `head | relation | ?`."""
        tokens = [token for token in tokens if token != PAD]
        if tokens and tokens[0] >= self.first_relation:
            relation_id, is_inverse = divmod(tokens[0] - self.first_relation, 2)
            name = self.relations.get_label(relation_id) or self.relations.names[relation_id]
            return " | ".join([self.decode(tokens[1:]), name, _WILDCARD][:: -1 if is_inverse else 1])
        if (entity_id := self.find_entity(tokens)) is None:
            return self._decode_text(tokens)
        name = self.names[entity_id]
        return name if self._ids_by_name[name] is not None else f"{name} [{self.entities.names[entity_id]}]"

    def encode_losslessly(self, text: str) -> list[int]:
        """Encode `text` for fairseq-generate, which re-encodes its decoded output before scoring."""
        return self.tokenizer.encode_losslessly(text) if self.tokenizer else []

    def _decode_text(self, tokens: Iterable[int]) -> str:
        name_tokens = (token for token in tokens if token < self.first_relation)
        return self.tokenizer.decode(name_tokens) if self.tokenizer else ""

    @cached_property
    def _ids_by_tokens(self) -> dict[tuple[int, ...], int]:
        return {tuple(self.get_name_tokens(entity_id)): entity_id for entity_id in range(len(self.names))}

    @cached_property
    def _ids_by_name(self) -> dict[str, int | None]:
        """An ambiguous name maps to None."""
        entity_ids: dict[str, int | None] = {}
        for entity_id, name in enumerate(self.names):
            entity_ids[name] = None if name in entity_ids else entity_id
        return entity_ids
