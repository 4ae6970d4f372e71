"""The mapping from surface forms to candidate entities, in tries that can be memory-mapped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

from marisa_trie import Trie

from fairseq_kg.linking.name_tables import Name
from fairseq_kg.linking.surface_forms import fold_case
from fairseq_kg.linking.word_classes import WordClasses

SEPARATOR = "\x1f"  # whitespace to `str.split`, so no normalized name contains it
MAX_NAME_LENGTH = 200
MIN_PERSON_NAME_COUNT = 5
MAX_PROMINENT_RANK = 5000
MAX_PROMINENT_RANK_IF_QUALIFIED = 1000


class EntityStatistics(NamedTuple):
    row: int = -1
    degree: int = 0
    rank: int = 0  # the number of entities with at least this degree


class EntityCandidate(NamedTuple):
    """An entity that a surface form can refer to. The index stores the flags in this order."""

    name: str
    entity: str
    row: int
    target: str | None
    is_listed: bool  # from a names file
    is_curated: bool  # from a short names file
    is_qualified: bool  # the name had a parenthesized qualifier
    is_prominent: bool  # curated, or among the entities of highest degree
    is_person_name: bool  # more likely to be an unrelated person's first name or surname


@dataclass(frozen=True)
class NameDictionary:
    surface_forms: Trie  # case-folded
    records: Trie  # a surface form and the fields of one candidate, joined by SEPARATOR

    @classmethod
    def from_names(
        cls,
        names: Iterable[Name],
        get_statistics: Callable[[str], EntityStatistics],
        word_classes: WordClasses,
    ) -> Self:
        variants = [
            variant
            for name in names
            if len(name.source) <= MAX_NAME_LENGTH
            for variant in _iter_variants(name, word_classes)
        ]
        keys = [fold_case(name.source) for name in variants]
        person_counts = _count_person_name_parts(variants, word_classes)

        def format_record(index: int, name: Name) -> str:
            row, degree, rank = get_statistics(name.entity)
            max_rank = MAX_PROMINENT_RANK_IF_QUALIFIED if name.had_qualifier else MAX_PROMINENT_RANK
            is_prominent = name.is_hard_constraint or 0 < rank <= max_rank
            person_count = person_counts.get(name.source, 0)
            is_person_name = not name.is_hard_constraint and person_count >= max(
                MIN_PERSON_NAME_COUNT, degree
            )
            flags = _format_flags(
                name.is_from_table, name.is_hard_constraint, name.had_qualifier, is_prominent, is_person_name
            )
            fields = keys[index], f"{index:09d}", name.source, str(row), name.target or "", flags, name.entity
            return SEPARATOR.join(fields)

        return cls(Trie(keys), Trie(map(format_record, range(len(variants)), variants, strict=True)))

    def get_candidates(self, key: str) -> list[EntityCandidate]:
        """Return the candidates of a case-folded surface form, in insertion order."""
        candidates = []
        for record in sorted(self.records.keys(key + SEPARATOR)):
            _, _, name, row, target, flags, entity = record.split(SEPARATOR, 6)
            candidates.append(
                EntityCandidate(name, entity, int(row), target or None, *(flag == "1" for flag in flags))
            )
        return candidates


@cache
def _format_flags(*flags: bool) -> str:
    return "".join(f"{flag:d}" for flag in flags)


def _iter_variants(name: Name, word_classes: WordClasses) -> Iterator[Name]:
    """Yield `name` and, for a multiword name, its form without the article: "New York Times"."""
    yield name
    article, _, rest = name.source.partition(" ")
    if article.lower() in word_classes.articles and " " in rest and not name.had_qualifier:
        target = name.target and name.target.removeprefix(article + " ")
        if target is None or target != name.target:
            yield name._replace(source=rest, target=target)


def _count_person_name_parts(names: Iterable[Name], word_classes: WordClasses) -> Counter[str]:
    """Count the two-word names in which each word is paired with a proper noun (so not "Berlin Wall")."""
    is_proper_noun = cache(lambda word: word.istitle() and not word_classes.is_common_word(word))
    counts: Counter[str] = Counter()
    for source in {name.source for name in names if name.source.count(" ") == 1}:
        first, last = source.split(" ")
        counts[first] += is_proper_noun(last)
        counts[last] += is_proper_noun(first)
    return counts
