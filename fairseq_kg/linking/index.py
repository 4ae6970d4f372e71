"""The stored name index: built once, then memory-mapped by each process that links."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from marisa_trie import Trie

import kge
from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.linking.adjacency import AdjacencyList
from fairseq_kg.linking.dictionary import SEPARATOR, EntityStatistics, NameDictionary
from fairseq_kg.linking.glossary import Glossary
from fairseq_kg.linking.graph_names import collect_names
from fairseq_kg.linking.name_tables import get_main_targets, read_name_tables
from fairseq_kg.linking.ner import load_stop_words
from fairseq_kg.linking.term_index import Term, TermIndex
from fairseq_kg.linking.word_classes import WordClasses, learn_common_words
from kge.errors import InputError
from kge.utils.listings import verify_directory
from kge.utils.storage import read_json, write_directory_atomically, write_json
from kge.utils.validation import parse_document

FORMAT = 1
HEADER_FILE, GLOSSARY_FILE = "index.json", "glossary.json"


class _GlossaryDocument(TypedDict):
    format: int
    terms: list[tuple[str, str]]


class _IndexHeader(TypedDict):
    format: int
    source_lang: str
    target_lang: str | None
    names: int
    target_names: int
    stop_words: list[str]
    bytes: dict[str, int]  # by file name, to detect truncation


def build_index(
    out: Path,
    graph: kge.Graph | None,
    names: Any,
    source_lang: str,
    target_lang: str | None,
    text: Iterable[str] = (),
) -> None:
    """Write a self-contained name index for `Linker`.

    Args:
        out: The output directory.
        graph: The graph whose labels or identifiers name the entities.
        names: Names tables and glossaries: paths, data frames or lists of rows.
        source_lang: The language of the text to link.
        target_lang: The language of the target names.
        text: Source-language lines from which to learn the common words.
    """
    table_names, terms = read_name_tables(names, source_lang, target_lang)
    all_names = list(collect_names(graph, table_names, source_lang, target_lang))
    language = get_primary_language(source_lang)
    common_words, stop_words = learn_common_words(text), load_stop_words(language)
    adjacency = AdjacencyList.from_graph(graph)
    degrees = np.diff(adjacency.offsets)
    ranks = len(degrees) - np.searchsorted(np.sort(degrees), degrees)
    rows = {entity: row for row, entity in enumerate(graph.entities if graph else ())}
    statistics = list(map(EntityStatistics, rows.values(), degrees.tolist(), ranks.tolist(), strict=True))
    statistics.append(EntityStatistics())  # row -1
    word_classes = WordClasses(language, set(common_words), stop_words)
    dictionary = NameDictionary.from_names(
        all_names, lambda entity: statistics[rows.get(entity, -1)], word_classes
    )
    targets = get_main_targets(all_names)
    entities = Trie(
        SEPARATOR.join((entity, str(rows.get(entity, -1)), targets.get(entity, "")))
        for entity in rows | targets
    )
    with write_directory_atomically(out, "name index") as directory:
        # Use Python's file objects, because neither library's writer reports a full disk.
        tries = dictionary.surface_forms, dictionary.records, entities, Trie(common_words)
        for name, trie in zip(("spellings", "senses", "entities", "ordinary"), tries, strict=True):
            (directory / f"{name}.marisa").write_bytes(trie.tobytes())
        for name, array in (("starts", adjacency.offsets), ("neighbours", adjacency.rows)):
            np.save(buffer := BytesIO(), array)
            (directory / f"{name}.npy").write_bytes(buffer.getbuffer())
        if terms:
            write_json(directory / GLOSSARY_FILE, {"format": FORMAT, "terms": terms})
        header = _IndexHeader(
            format=FORMAT,
            source_lang=language,
            target_lang=target_lang,
            names=len(all_names),
            target_names=len(targets),
            stop_words=stop_words,
            bytes={path.name: path.stat().st_size for path in sorted(directory.iterdir())},
        )
        write_json(directory / HEADER_FILE, header)


class NameIndex:
    """A memory-mapped view of the directory that `build_index` wrote."""

    def __init__(self, directory: Path):
        header_path = directory / HEADER_FILE
        if not header_path.is_file():
            raise InputError(f"not a name index: {HEADER_FILE} is missing", directory)
        header = parse_document(_IndexHeader, read_json(header_path, FORMAT), header_path)
        verify_directory(directory)  # a damaged trie can crash the process
        for name, size in header["bytes"].items():
            if not (path := directory / name).is_file() or path.stat().st_size != size:
                raise InputError("the file is missing or truncated; rebuild the index", path)

        def map_trie(name: str) -> Trie:
            return Trie().mmap(str(directory / f"{name}.marisa"))

        def map_array(name: str) -> np.ndarray:
            return np.asarray(np.load(directory / f"{name}.npy", mmap_mode="r"))

        self.language = header["source_lang"]
        self.target_lang = header["target_lang"]
        self.dictionary = NameDictionary(map_trie("spellings"), map_trie("senses"))
        self.adjacency = AdjacencyList(map_array("starts"), map_array("neighbours"))
        self.word_classes = WordClasses(self.language, map_trie("ordinary"), header["stop_words"])
        self.has_target_names = bool(header["target_names"])
        self._entities = map_trie("entities")
        terms = _read_terms(directory / GLOSSARY_FILE) if GLOSSARY_FILE in header["bytes"] else []
        self.glossary = Glossary([TermIndex(terms, self.language)], self.language, self.target_lang or "")

    def get_row_and_target(self, entity: str) -> tuple[int, str | None]:
        """Return the entity's row in the graph, or -1, and its target name."""
        for record in self._entities.iterkeys(entity + SEPARATOR):
            _, row, target = record.rsplit(SEPARATOR, 2)
            return int(row), target or None
        return -1, None


def _read_terms(path: Path) -> list[Term]:
    return list(map(Term._make, parse_document(_GlossaryDocument, read_json(path, FORMAT), path)["terms"]))
