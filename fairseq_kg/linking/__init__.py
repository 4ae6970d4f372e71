"""Entity linking: finding mentions of a graph's entities in text."""

lazy from fairseq_kg.linking.coverage import Coverage, compute_coverage
lazy from fairseq_kg.linking.from_files import linker_for
lazy from fairseq_kg.linking.glossary import Glossary, read_glossary
lazy from fairseq_kg.linking.index import NameIndex, build_index
lazy from fairseq_kg.linking.linker import LinkedLine, Linker, Mention

__all__ = [
    "Coverage",
    "Glossary",
    "LinkedLine",
    "Linker",
    "Mention",
    "NameIndex",
    "build_index",
    "compute_coverage",
    "linker_for",
    "read_glossary",
]
