"""Entity names from a graph's labels or identifiers, merged with those from names files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

import kge
from fairseq_kg.formats.languages import find_language_variants, get_primary_language
from fairseq_kg.linking.name_tables import MAX_HARD_CONSTRAINT_ENTITIES, Name, get_main_targets
from fairseq_kg.linking.surface_forms import normalize_whitespace, strip_qualifier

_IRI = re.compile(r"[a-z][a-z0-9+.-]*://[^/]*(.*)", re.IGNORECASE)
_LANGUAGE_EDITION = re.compile(r"https?://(?:([a-z]{2,3})\.)?(?:dbpedia|wikipedia)\.org/")
_WIKIDATA_PROPERTY = re.compile(r"(?:https?://www\.wikidata\.org/.*/)?P\d+")
_MULTIPLE_LANGUAGES = "mul"  # the tag of a label that applies unless a language has its own
_OPAQUE_ID = re.compile(r"[QP]?\d+|_:.*")


def collect_names(
    graph: kge.Graph | None, rows: list[Name], source_lang: str, target_lang: str | None
) -> Iterator[Name]:
    """Yield every name of every entity. A target name from the table `rows` overrides that from `graph`."""
    listed_targets = get_main_targets(rows)
    labels = _LabelIndex(_get_tagged_labels(graph), graph.same_as) if graph else _LabelIndex([], [])

    def get_target(entity: str) -> str | None:
        return listed_targets.get(entity) or (
            labels.find_translation(entity, target_lang) if target_lang else None
        )

    for row in rows:
        yield row if row.target else row._replace(target=get_target(row.entity))
    listed_entities = {row.entity for row in rows}
    if graph is None:
        return
    # In RDF "#Rome" is a relative IRI, and elsewhere it is a hashtag.
    is_rdf = any(relation.startswith("#") or "://" in relation for relation in graph.relations)
    for entity in graph.entities:
        sources = labels.get_source_labels(entity, source_lang)
        if (
            not sources
            and entity not in listed_entities
            and _get_iri_language(entity) in ("", get_primary_language(source_lang))
        ):
            sources = [derive_name(entity.removeprefix("#") if is_rdf else entity)]
        for source in filter(None, sources):
            yield Name.from_raw_names(entity, source, get_target(entity))
    isolated_entities = list(labels.find_isolated_entities(graph, source_lang))
    # Labels without any triple are a names file in RDF, so a short list's translations are hard constraints.
    is_short_list = not graph.entities and len(isolated_entities) <= MAX_HARD_CONSTRAINT_ENTITIES
    for entity in isolated_entities:
        target = get_target(entity)
        is_curated = is_short_list and target is not None
        for source in labels.get_source_labels(entity, source_lang):
            yield Name.from_raw_names(entity, source, target, is_curated, is_curated)


def _get_tagged_labels(graph: kge.Graph) -> list[kge.Label]:
    """Return the graph's labels, with the script and region of their language tags."""
    regional_ids = {label.id for label in graph.regional_labels}
    return [label for label in graph.labels if label.id not in regional_ids] + list(
        dict.fromkeys(graph.regional_labels)
    )


def derive_name(identifier: str) -> str:
    """Convert `New_York_City`, alone or ending an IRI, to "New York City", and an opaque ID to ""."""
    if iri := _IRI.fullmatch(identifier):
        # A page title may contain a slash, as in "AC/DC".
        title = re.fullmatch(r"/(?:resource|wiki)/(.+)", iri[1])
        identifier = title[1] if title else re.split("[/#]", iri[1].rstrip("/"))[-1]
    if _OPAQUE_ID.fullmatch(identifier):
        return ""
    return normalize_whitespace(unquote(identifier).replace("_", " "))


def _get_iri_language(identifier: str) -> str:
    """Return the language of a DBpedia or Wikipedia IRI, or "" for any other identifier."""
    match = _LANGUAGE_EDITION.match(identifier)
    return (match[1] or "en") if match else ""


class _LabelIndex:
    """A graph's labels by entity, preferred ones first, with `owl:sameAs` followed in both directions."""

    def __init__(self, labels: Iterable[kge.Label], same_as: Iterable[tuple[str, str]]):
        self._labels: dict[str, list[kge.Label]] = defaultdict(list)
        for label in sorted(labels, key=lambda label: not label.preferred):
            self._labels[label.id].append(label)
        self._equivalents: dict[str, list[str]] = defaultdict(list)
        for left, right in same_as:
            self._equivalents[left].append(right)
            self._equivalents[right].append(left)

    def get_labels(self, entity: str, language: str, include_aliases: bool = True) -> list[str]:
        """Return the entity's labels in the variant of `language` that is closest to it.

        An untagged label has the language of the IRI.
        """
        if entity not in self._labels:
            return []
        labels = [
            (label.language or _get_iri_language(entity), label.text)
            for label in self._labels[entity]
            if label.text.strip() and (label.preferred or include_aliases)
        ]
        variants = find_language_variants(language, {tag for tag, _ in labels})
        return [text for tag, text in labels if tag in variants]

    def get_source_labels(self, entity: str, language: str) -> list[str]:
        """Return the entity's labels in any variant of `language`, in no language and in every language."""
        labels = [label for label in self._labels.get(entity, ()) if label.text.strip()]
        return [
            label.text
            for tag in (get_primary_language(language), "", _MULTIPLE_LANGUAGES)
            for label in labels
            if get_primary_language(label.language or _get_iri_language(entity)) == tag
        ]

    def find_isolated_entities(self, graph: kge.Graph, language: str) -> Iterator[str]:
        """Yield the entities that have a label and no triple.

        An entity is omitted if an `owl:sameAs` equivalent already has its labels in `language`, because two
        candidates would make the name ambiguous.
        """
        covered = {*graph.entities, *graph.relations} if self._labels else set()
        for entity in self._labels:
            if entity in covered or _WIKIDATA_PROPERTY.fullmatch(entity):
                continue
            twins = [twin for twin in self._equivalents.get(entity, ()) if twin in covered]
            twin_names = {
                name
                for twin in twins
                for name in self.get_source_labels(twin, language) or [derive_name(twin)]
            }
            if not twin_names.issuperset(self.get_source_labels(entity, language)):
                covered.add(entity)
                yield entity

    def find_translation(self, entity: str, language: str) -> str | None:
        """Return the first name in `language` of the entity or of an `owl:sameAs` equivalent."""
        primary_language = get_primary_language(language)
        if (
            entity not in self._labels
            and entity not in self._equivalents
            and _get_iri_language(entity) != primary_language
        ):
            return None
        identifiers = [entity, *self._equivalents.get(entity, ())]

        def collect_labels(tag: str, include_aliases: bool) -> list[str]:
            return [text for name in identifiers for text in self.get_labels(name, tag, include_aliases)]

        titles = [
            derive_name(identifier)
            for identifier in identifiers
            if _get_iri_language(identifier) == primary_language
        ]
        # A multilingual label stands for the preferred label, so it outranks an alias.
        defaults = collect_labels(_MULTIPLE_LANGUAGES, include_aliases=False)
        names = collect_labels(language, include_aliases=not defaults) + titles + defaults
        return next((strip_qualifier(text) for text in names if text), None)
