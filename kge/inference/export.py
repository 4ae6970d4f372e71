"""Export vectors for other programs."""

import re
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from kge.errors import InputError
from kge.inference.embeddings import Embeddings
from kge.models.serialization import check_finite
from kge.utils.storage import write_file_atomically

_SEPARATOR_BY_SUFFIX = {".tsv": "\t", ".txt": " ", ".vec": " "}


def export(embeddings: Embeddings, out: str | PathLike[str], relations: bool = False) -> None:
    """Write a model's vectors with their names.

    Args:
        embeddings: A loaded model.
        out: The output file, whose suffix selects the format: .tsv, word2vec text (.txt, .vec) or .npz.
            An existing file is replaced only if it is empty or a vector export.
        relations: Export the relation vectors instead of the entity vectors.
    """
    out = Path(out)
    if out.suffix != ".npz" and out.suffix not in _SEPARATOR_BY_SUFFIX:
        raise InputError("the file name must end in .tsv, .txt or .vec (word2vec text), or .npz", out)
    if out.exists() and not out.is_dir() and not _is_replaceable(out, embeddings):
        raise InputError(
            "this file exists and is not a vector export; refusing to overwrite it. "
            "Choose another `out`, or delete the file",
            out,
        )
    vocabulary = embeddings.relations if relations else embeddings.entities
    table = embeddings.model.relations if relations else embeddings.model.entities
    check_finite(table.values)
    # With reciprocal relations, a row is the forward weights followed by the inverse weights.
    vectors = table.values.cpu().numpy().reshape(len(vocabulary.names), -1)
    with write_file_atomically(out) as temporary_path, temporary_path.open("wb") as file:
        if out.suffix == ".npz":
            labels = [vocabulary.get_label(index) or "" for index in range(len(vectors))]
            np.savez(file, names=np.array(vocabulary.names), labels=np.array(labels), vectors=vectors)
            return
        separator = _SEPARATOR_BY_SUFFIX[out.suffix]
        names = _escape_names(vocabulary.names, separator)
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"this format would write {count} names as {name!r}; export to .npz", out)
        if separator == " ":
            file.write(f"{len(vectors)} {vectors.shape[1]}\n".encode())
        row_format = "%s" + f"{separator}%.9g" * vectors.shape[1] + "\n"  # nine digits round-trip a float32
        file.writelines(
            (row_format % (name, *row.tolist())).encode() for name, row in zip(names, vectors, strict=True)
        )


def _escape_names(names: Iterable[str], separator: str) -> list[str]:
    return [re.sub(r"\s" if separator == " " else r"[\t\r\n]", "_", name) for name in names]


def _is_replaceable(path: Path, embeddings: Embeddings) -> bool:
    """The formats have no marker, so an export is recognized by its exact layout."""
    if not path.is_file():
        return False
    if not path.stat().st_size:
        return True
    try:
        if path.suffix == ".npz":
            return _is_npz_export(path)
        return _is_text_export(path, _SEPARATOR_BY_SUFFIX[path.suffix].encode(), embeddings)
    except ValueError, EOFError, BadZipFile:
        return False


def _is_npz_export(path: Path) -> bool:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        if arrays.files != ["names", "labels", "vectors"]:
            return False
        names, labels, vectors = (np.asarray(array) for array in arrays.values())
    return (
        names.dtype.kind == labels.dtype.kind == "U"
        and vectors.dtype == np.float32
        and vectors.ndim == 2
        and names.shape == labels.shape == (len(vectors),)
    )


def _is_text_export(path: Path, separator: bytes, embeddings: Embeddings) -> bool:
    """Whether every row is a name and the same number of float32 values, printed with nine digits.

    Integer ids and values such as 0.5 also print that way. They are exact, whereas most trained weights are
    rounded by printing, so most nonzero values must be rounded. One or two columns may be scores or
    coordinates, so their rows must also be the model's entities or relations, in order.
    """
    nonzero_count = rounded_count = width = 0
    names = []
    with path.open("rb") as file, np.errstate(over="ignore"):
        header = file.readline() if separator == b" " else None
        for line in file:
            name, *fields = line.split(separator)
            parsed = np.array(list(map(float, fields)))
            values = parsed.astype(np.float32)
            width = width or len(fields)
            row_format = b"%s" + (separator + b"%.9g") * width + b"\n"
            if not fields or len(fields) != width or line != row_format % (name, *values.tolist()):
                return False
            names.append(name.decode())
            nonzero_count += int(np.count_nonzero(values))
            rounded_count += int(np.count_nonzero(np.isfinite(values) & (values != parsed)))
    vocabularies = embeddings.entities, embeddings.relations
    if width <= 2 and all(names != _escape_names(table.names, separator.decode()) for table in vocabularies):
        return False
    return header in (None, b"%d %d\n" % (len(names), width)) and 2 * rounded_count > nonzero_count
