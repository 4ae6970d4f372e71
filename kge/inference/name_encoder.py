"""Converts the names in triples and patterns to ids."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from kge.errors import InputError
from kge.inference.frames import Pattern, Rows, read_rows
from kge.inference.new_links import NewLinkFilter
from kge.triples.vocabulary import Vocabulary


class NameEncoder:
    """`get_filter` is called only for a label that several entities have in different cases."""

    def __init__(self, entities: Vocabulary, relations: Vocabulary, get_filter: Callable[[], NewLinkFilter]):
        self._entities, self._vocabularies = entities, (entities, relations, entities)
        self._get_filter = get_filter

    def encode_triples(self, triples: Rows) -> np.ndarray:
        """Convert `triples` to ids [n, 3]."""
        names = list(chain.from_iterable(read_rows(triples, wildcards=False)[0]))
        columns = [vocabulary.get_ids(names[index::3]) for index, vocabulary in enumerate(self._vocabularies)]
        ids = np.array(columns, np.int64).T
        ambiguous_names = set(filter(self._entities.find_case_variants, {*names[::3], *names[2::3]}))
        for row in {index // 3 for index, name in enumerate(names) if name in ambiguous_names}:
            ids[row] = self._select_case_variants(names[3 * row : 3 * row + 3], ids[row].tolist())
        return ids

    def validate_triple(self, triple: Pattern, suggest: bool) -> None:
        """Raise `InputError` for an unknown name. With `suggest`, the message lists the nearest names."""
        for vocabulary, name in zip(self._vocabularies, triple, strict=True):
            vocabulary.get_id(str(name), suggest)

    def encode_pattern(self, pattern: Pattern, suggest: bool = True) -> list[int]:
        """Convert `pattern` to ids, with -1 for each element to predict."""
        head, relation, tail = pattern
        if (head is None or tail is None) == (relation is None):
            raise InputError("put '?' (None in Python) for the head, the tail, both, or only the relation")
        pairs = zip(self._vocabularies, pattern, strict=True)
        ids = [-1 if name is None else vocabulary.get_id(name, suggest) for vocabulary, name in pairs]
        return ids if relation is None else self._select_case_variants(pattern, ids)

    def _select_case_variants(self, pattern: Pattern, ids: list[int]) -> list[int]:
        """Replace an entity of the wrong type in `ids` if one with the same label in another case fits."""
        for column, relation in ((0, 2 * ids[1] + 1), (2, 2 * ids[1])):
            if ids[column] >= 0 and (variants := self._entities.find_case_variants(pattern[column])):
                is_in_range = self._get_filter().select_range(relation)
                matches = [index for index in variants if is_in_range[index]]
                if len(matches) == 1 and not is_in_range[ids[column]]:
                    ids[column] = matches[0]
        return ids
