"""Opening input files, with transparent decompression and decoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO, Any

import webencodings

from kge.errors import InputError
from kge.utils.table_file import TableFile

DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
COMPRESSION_SUFFIXES = (*DECOMPRESSORS, ".zip")
_READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError, zipfile.BadZipFile)
_SEARCH_CHUNK_SIZE = 1 << 20


def get_format_suffix(path: str | PathLike[str]) -> str:
    """Return the lowercase suffix before any compression suffix: ".csv" for "Graph.CSV.gz".

    For a ZIP archive of one file it is that file's suffix, and for any other archive it is ".zip".
    """
    path = Path(path)
    if path.suffix.lower() == ".zip" and len(members := list_zip_members(path)) == 1:
        path = Path(members[0])
    return (Path(path.stem) if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()


def list_zip_members(path: str | PathLike[str]) -> list[str]:
    """Return the names of the files in a ZIP archive, except hidden ones such as macOS metadata."""
    with _convert_read_errors(path), zipfile.ZipFile(Path(path).expanduser()) as archive:
        names = (member.filename for member in archive.infolist() if not member.is_dir())
        return [name for name in names if not PurePosixPath(name).name.startswith(".")]


def open_zip_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Open the member `name`. An unsupported encryption or compression method becomes `InputError`."""
    try:
        return archive.open(name)
    except RuntimeError:  # the base class of zipfile's errors for both
        message = "the archive is encrypted or its compression method is unsupported; extract it"
        raise InputError(message, archive.filename) from None


@contextmanager
def open_input(path: str | PathLike[str], binary: bool = False, newline: str | None = None) -> Iterator[Any]:
    """Open `path` as text, or as bytes if `binary`. Read and decode errors become `InputError`.

    The encoding is that of the byte-order mark, else that of a `TableFile`, else UTF-8. `newline` is as
    for `open`.
    """
    with _convert_read_errors(path), _open_decompressed(Path(path).expanduser()) as stream:
        if binary:
            yield stream
            return
        file = _decode_stream(stream, path, newline, "strict")
        try:
            yield file
        except UnicodeError:
            name = file.encoding.upper()
            hint = 'pass its encoding, such as `encoding="cp1252"`, or save it as UTF-8'
            if TableFile(path).encoding:
                hint = "correct `encoding`"
            line = _find_undecodable_line(path, newline)
            raise InputError(f"this is not {name} text; {hint}", path, line) from None


@contextmanager
def _convert_read_errors(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        message = getattr(error, "strerror", None) or f"the file is corrupt or truncated ({error})"
        raise InputError(message, path) from None


@contextmanager
def _open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        name = path.name
        stream: IO[bytes]
        if path.suffix.lower() == ".zip":
            if len(members := list_zip_members(path)) != 1:
                message = f"the archive holds {len(members)} files; extract it and pass one of them"
                raise InputError(message, path)
            name = members[0]
            stream = stack.enter_context(open_zip_member(stack.enter_context(zipfile.ZipFile(path)), name))
        else:
            stream = stack.enter_context(path.open("rb"))
        decompressor = DECOMPRESSORS.get(Path(name).suffix.lower())
        yield stack.enter_context(decompressor(stream, "rb")) if decompressor else stream


def _decode_stream(stream: Any, path: str | PathLike[str], newline: str | None, errors: str) -> Any:
    name = TableFile(path).encoding or "utf-8"
    fallback = webencodings.Encoding(name, codecs.lookup(name))
    _, encoding = webencodings.decode(stream.peek(3)[:3], fallback, "ignore")
    file = io.TextIOWrapper(stream, encoding.codec_info.name, errors, newline)
    if encoding is not fallback:
        stream.read(len("\ufeff".encode(file.encoding)))
    return file


def _find_undecodable_line(path: str | PathLike[str], newline: str | None) -> int | None:
    """Read `path` again in chunks, since a line may not fit in memory."""
    if not (resolved_path := Path(path).expanduser()).is_file():  # a pipe cannot be read again
        return None
    line = 1
    with suppress(UnicodeError), _open_decompressed(resolved_path) as stream:
        file = _decode_stream(stream, path, newline, "surrogateescape")
        while text := file.read(_SEARCH_CHUNK_SIZE):
            if match := re.search("[\udc80-\udcff]", text):
                return line + text.count("\n", 0, match.start())
            line += text.count("\n")
    return None
