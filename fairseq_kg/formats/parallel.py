"""Reader for parallel corpora: two line-aligned files, a table, or a TMX file."""

import errno
import os
import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from os import PathLike
from pathlib import Path

from fairseq_kg.formats.headers import BilingualSchema
from fairseq_kg.formats.lines import read_lines, read_reference_lines, validate_line
from fairseq_kg.formats.tmx import read_tmx_pairs
from kge.errors import InputError
from kge.utils.files import COMPRESSION_SUFFIXES, get_format_suffix
from kge.utils.tables import TABLE_SUFFIXES, Table

Pair = tuple[str, str]

_FILENAME_TEMPLATES = ("{}.{language}", "{}.{language}.txt", "{}.{language}.sgm", "{}-{side}.{language}.sgm")
_LINE_BREAK = re.compile(r"\r?\n")
_FILE_SUFFIXES = (*TABLE_SUFFIXES, ".tmx")


def read_pairs(corpus: PathLike[str], source_lang: str, target_lang: str) -> Iterator[Pair]:
    """Stream stripped (source, target) pairs. `corpus` is a table, a .tmx file or a path prefix."""
    path, suffix = Path(corpus), get_format_suffix(corpus)
    if suffix == ".tmx":
        pairs = read_tmx_pairs(path, source_lang, target_lang)
    elif suffix in (*TABLE_SUFFIXES, ".zip"):
        pairs = _read_table_pairs(corpus, source_lang, target_lang)
    else:
        pairs = _read_aligned_files(
            _find_side_file(path, source_lang, "src"), _find_side_file(path, target_lang, "ref")
        )
    if (first := next(pairs, None)) is None:
        raise InputError("the text is empty", corpus)
    return ((source.strip(), target.strip()) for source, target in chain([first], pairs))


def get_corpus_name(corpus: PathLike[str]) -> str:
    """Return the last component of `corpus` without its format and compression suffixes."""
    path = Path(corpus)
    if get_format_suffix(path) not in _FILE_SUFFIXES:
        return path.name
    if path.suffix.lower() in COMPRESSION_SUFFIXES:
        path = Path(path.stem)
    return path.stem if path.suffix.lower() in _FILE_SUFFIXES else path.name


def _find_side_file(prefix: Path, language: str, side: str) -> Path:
    names = [template.format(prefix, language=language, side=side) for template in _FILENAME_TEMPLATES]
    matches = [
        path
        for name in names
        for suffix in ("", *COMPRESSION_SUFFIXES)
        if (path := Path(name + suffix)).exists()
    ]
    if len(matches) > 1:
        raise InputError(f"both this and {matches[1]} match the corpus prefix; remove one", matches[0])
    if not matches and prefix.is_file():
        raise InputError(
            f"expected a .tsv, .csv, .xlsx, .jsonl, .parquet or .tmx file, or the path without .{language}",
            prefix,
        )
    if not matches:
        raise InputError(os.strerror(errno.ENOENT), names[0])
    return matches[0]


def _read_aligned_files(source: Path, target: Path) -> Iterator[Pair]:
    """Unequal line counts raise `InputError` only after both files are exhausted."""
    source_count = target_count = 0
    for left, right in zip_longest(read_lines(source), read_reference_lines(target, source)):
        source_count += left is not None
        target_count += right is not None
        if left is not None and right is not None:
            yield left, right
    if source_count != target_count:
        raise InputError(
            f"{source} has {source_count} lines but {target} has {target_count}; "
            "each line of one must translate the same line of the other"
        )


def _read_table_pairs(corpus: PathLike[str], source_lang: str, target_lang: str) -> Iterator[Pair]:
    """A line break in a cell becomes a space, since each sentence is written to one line."""
    schema = BilingualSchema([["source"], ["target"]], source_lang, target_lang)
    # Stage keys hash the sentences, and those of a CSV file have their no-break spaces replaced.
    schema.is_verbatim = get_format_suffix(corpus) != ".csv"
    for batch in Table(corpus, schema).iter_batches():
        for *cells, line in batch.iter_rows():
            source, target = (validate_line(_LINE_BREAK.sub(" ", cell), str(corpus), line) for cell in cells)
            yield source, target
