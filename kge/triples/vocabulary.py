"""Look up entities and relations by identifier or label."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, filterfalse

from rapidfuzz import fuzz, process, utils

from kge.errors import InputError
from kge.triples.graph import Label
from kge.utils.text import normalize_name

_MAX_LISTED_NAMES = 8


class UnknownNameError(InputError):
    """A name is not in the vocabulary, or is ambiguous."""


class Vocabulary:
    """Maps identifiers and labels to integer ids.

    Args:
        kind: "entity", "relation" or "type", for error messages.
        names: The identifiers, indexed by id.
        labels: Alternative names; those of other identifiers are ignored.
    """

    def __init__(self, kind: str, names: Sequence[str], labels: Iterable[Label]):
        self.kind, self.names, self._labels = kind, names, labels
        self._id_cache: dict[str, int] = {}

    @cached_property
    def id_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _ids_by_label(self) -> dict[str, set[int]]:
        ids: dict[str, set[int]] = {}
        for label in self._labels:
            if label.id in self.id_by_name:
                ids.setdefault(label.text, set()).add(self.id_by_name[label.id])
        return ids

    @cached_property
    def _ids_by_folded_name(self) -> dict[str, set[int]]:
        ids: dict[str, set[int]] = {}
        labeled = ((index, text) for text, indices in self._ids_by_label.items() for index in indices)
        for index, text in chain(enumerate(self.names), labeled):
            ids.setdefault(text.casefold(), set()).add(index)
        return ids

    @cached_property
    def _label_by_name(self) -> dict[str, str]:
        labels = sorted(self._labels, key=Label.get_display_priority)
        return {label.id: label.text for label in reversed(labels)}

    def __contains__(self, name: str) -> bool:
        return normalize_name(name) in self.id_by_name or normalize_name(name) in self._ids_by_label

    def get_label(self, index: int) -> str | None:
        return self._label_by_name.get(self.names[index])

    def get_names_and_labels(self, ids: list[int]) -> tuple[list[str], Iterable[str | None]]:
        names = [self.names[index] for index in ids]
        return names, map(self._label_by_name.get, names)

    def get_display_name(self, index: int) -> str:
        return self.get_label(index) or self.names[index]

    def get_id(self, name: str, suggest: bool = True) -> int:
        """Resolve `name` as `find_ids` does. With `suggest`, the error lists the most similar names."""
        name = str(name)  # a graph's identifiers may have been given as integers
        if name not in self._id_cache:
            self._id_cache[name] = self._resolve_name(name, suggest)
        return self._id_cache[name]

    def get_ids(self, names: Iterable[object]) -> list[int]:
        keys = list(map(str, names))
        for name in filterfalse(self._id_cache.__contains__, keys):
            self.get_id(name)
        return list(map(self._id_cache.__getitem__, keys))

    def find_ids(self, name: str) -> list[int]:
        """Return the ids that `name` may denote: by identifier, else by label, else by either in any case."""
        name = normalize_name(name)
        # `read_graph` sorts identifiers, so a binary search avoids building a dict of millions of them.
        if self.names[index := bisect_left(self.names, name, hi=len(self.names) - 1)] == name:
            return [index]
        if name in self.id_by_name:
            return [self.id_by_name[name]]
        return sorted(self._ids_by_label.get(name) or self._ids_by_folded_name.get(name.casefold()) or [])

    def find_case_variants(self, name: object) -> set[int]:
        """Return the other ids that match the label `name` in any case; none if `name` is an identifier."""
        index, text = self.get_id(str(name)), normalize_name(str(name))
        return set() if self.names[index] == text else self._ids_by_folded_name[text.casefold()] - {index}

    def _resolve_name(self, name: str, suggest: bool) -> int:
        ids = self.find_ids(name)
        if len(ids) == 1:
            return ids[0]
        name = normalize_name(name)
        if ids:
            choices = ", ".join(self.names[index] for index in ids[:_MAX_LISTED_NAMES])
            suffix = f" and {len(ids) - _MAX_LISTED_NAMES} more" if len(ids) > _MAX_LISTED_NAMES else ""
            raise UnknownNameError(
                f"the {self.kind} name {name!r} is ambiguous; use one of {choices}{suffix}"
            )
        hint = f"; nearest: {self.suggest_names(name)}" if suggest else ""
        raise UnknownNameError(f"no {self.kind} is named {name!r}{hint}")

    def suggest_names(self, name: str) -> str:
        """Format the three names most similar to `name`, for an error message."""
        choices = list(dict.fromkeys([*self._ids_by_label, *self.names]))
        matches = process.extract(
            name, choices, scorer=_score_match, processor=utils.default_process, limit=3
        )
        return ", ".join(repr(match[0]) for match in matches)


def _score_match(query: str, name: str, **_: object) -> float:
    # Users often type only the suffix of a long identifier: "nationality" for "/people/person/nationality".
    return max(fuzz.ratio(query, name), 0.9 * fuzz.ratio(query, name[-len(query) :]))
