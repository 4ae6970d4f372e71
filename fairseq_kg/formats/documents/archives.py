"""Bounded reading and rewriting of the ZIP package of an Office document."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from kge.errors import InputError

MAX_EXPANSION_RATIO = 100
MAX_EXPANDED_SIZE = 1_000_000_000  # bytes
_MIN_SIZE_LIMIT = 20_000_000  # bytes; the ratio is not checked below this size
# Office allows only these methods, and zipfile does not bound the output of the others.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# RuntimeError is raised for an encrypted member, and ValueError for a corrupt offset or name.
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class ZipPackage:
    """An archive in memory. `members` maps each name to its content. `path` is only named in errors.

    An archive that is a member of `parent` counts towards the size limit of `parent`.
    """

    def __init__(self, data: bytes, path: Path | None = None, parent: ZipPackage | None = None):
        self._size = 0
        self._max_size = min(MAX_EXPANDED_SIZE, max(_MIN_SIZE_LIMIT, MAX_EXPANSION_RATIO * len(data)))
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                self._headers = archive.infolist()
                (parent or self)._add_size(sum(header.file_size for header in self._headers), path)
                _check_headers(self._headers, path)
                # Without a size, `read` inflates the whole stream before it truncates it to `file_size`.
                self.members = {
                    header.filename: archive.open(header).read(header.file_size) for header in self._headers
                }
        except InputError:
            raise
        except _READ_ERRORS as error:
            message = f"the file is corrupt, password-protected or not a ZIP package ({error})"
            raise InputError(message, path) from None

    def _add_size(self, size: int, path: Path | None) -> None:
        self._size += size
        if self._size > self._max_size:
            raise InputError(
                f"the archive expands to {self._size:,} bytes, over the limit of {self._max_size:,}", path
            )

    def render_output(self, replacements: Mapping[str, bytes]) -> bytes:
        """Return the archive with `replacements` by name. Members keep their order, date and compression."""
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for header in self._headers:
                new_header = zipfile.ZipInfo(header.filename, header.date_time)
                new_header.compress_type = header.compress_type
                new_header.create_system = header.create_system
                new_header.external_attr = header.external_attr
                archive.writestr(new_header, replacements.get(header.filename, self.members[header.filename]))
        return output.getvalue()


def _check_headers(headers: list[zipfile.ZipInfo], path: Path | None) -> None:
    if any(header.compress_type not in _COMPRESSION_METHODS for header in headers):
        raise InputError("the archive uses a compression method other than Deflate", path)
    if len({header.filename for header in headers}) < len(headers):
        raise InputError("the archive has two members with the same name", path)
