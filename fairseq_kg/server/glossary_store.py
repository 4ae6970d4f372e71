"""The glossaries that clients create. Each is one JSON file, which several servers may share."""

import logging
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path

from starlette.exceptions import HTTPException

from fairseq_kg.linking import Glossary, read_glossary
from fairseq_kg.server.errors import StorageError
from kge.errors import InputError
from kge.utils.storage import lock_directory, read_json, write_json
from kge.utils.validation import parse_document

FORMAT = 1
DEFAULT_GLOSSARY_ID = str(uuid.UUID(int=0))  # the glossary that applies to every request
MAX_GLOSSARY_COUNT = 1000
_CACHE_SIZE = 64
_GLOSSARY_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

log = logging.getLogger(__name__)


@dataclass
class Dictionary:
    source_lang: str  # a primary language, in lower case
    target_lang: str
    entries: dict[str, str]

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang


def _format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass
class StoredGlossary:
    """A glossary with at most one dictionary for each language pair. The field names are stored."""

    name: str
    dictionaries: list[Dictionary] = field(default_factory=list)
    glossary_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    creation_time: str = field(default_factory=_format_current_time)
    format: int = FORMAT

    def get_entries(self, languages: tuple[str, str]) -> dict[str, str]:
        return next((item.entries for item in self.dictionaries if item.languages == languages), {})

    def set_entries(self, languages: tuple[str, str], entries: dict[str, str]) -> None:
        """Replace the dictionary for `languages`, or remove it if `entries` is empty."""
        dictionaries = {item.languages: item for item in self.dictionaries}
        dictionaries[languages] = Dictionary(*languages, entries)
        self.dictionaries = [item for item in dictionaries.values() if item.entries]


class GlossaryStore:
    """Its methods block and are thread-safe. An unknown ID raises an `HTTPException` with status 404."""

    def __init__(self, directory: Path, languages: tuple[str, str]):
        """Raise `InputError` if `directory` is inaccessible. It is created by the first write."""
        try:
            with suppress(FileNotFoundError):
                list(directory.iterdir())
        except OSError as error:
            raise InputError(f"{error.strerror}; choose another `data_directory`", directory) from None
        self.directory, self._languages = directory, languages
        self._no_terms = read_glossary((), *languages)
        # Each glossary caches only its latest version, so that edits do not accumulate in memory.
        self._get_term_cache = lru_cache(_CACHE_SIZE)(
            lambda glossary_id: lru_cache(1)(partial(self._build_terms, glossary_id))
        )

    def create_glossary(self, glossary: StoredGlossary) -> None:
        with _report_storage_errors(), lock_directory(self.directory, wait=True):
            if len(self._list_ids()) >= MAX_GLOSSARY_COUNT:
                raise HTTPException(
                    400, f"the limit of {MAX_GLOSSARY_COUNT} glossaries is reached; delete one"
                )
            write_json(self._get_path(glossary.glossary_id), asdict(glossary))

    def read_glossary(self, glossary_id: str) -> StoredGlossary:
        path = self._get_path(glossary_id)
        with _report_storage_errors():
            try:
                glossary = parse_document(StoredGlossary, read_json(path, FORMAT), path)
            except FileNotFoundError:
                _require_default_id(glossary_id)
                glossary = StoredGlossary("Default")
        glossary.glossary_id = glossary_id
        return glossary

    def iter_glossaries(self) -> Iterator[StoredGlossary]:
        """Yield the readable glossaries, and log the others."""
        for glossary_id in self._list_ids():
            try:
                yield self.read_glossary(glossary_id)
            except StorageError as error:
                log.error("%s", error)
            except HTTPException:
                continue  # deleted by a concurrent request

    def update_glossary(self, glossary_id: str, modify: Callable[[StoredGlossary], None]) -> StoredGlossary:
        """Apply `modify` to the stored version under a lock, so that no concurrent update is lost."""
        with _report_storage_errors(), lock_directory(self.directory, wait=True):
            glossary = self.read_glossary(glossary_id)
            modify(glossary)
            write_json(self._get_path(glossary_id), asdict(glossary))
        return glossary

    def delete_glossary(self, glossary_id: str) -> None:
        with _report_storage_errors(), lock_directory(self.directory, wait=True):
            try:
                self._get_path(glossary_id).unlink()
            except FileNotFoundError:
                _require_default_id(glossary_id)

    def load_terms(self, glossary_id: str) -> Glossary:
        """Return the current terms for this server's languages. An unchanged file gives the same object."""
        with _report_storage_errors():
            try:
                status = self._get_path(glossary_id).stat()
            except FileNotFoundError:
                _require_default_id(glossary_id)
                return self._no_terms
        return self._get_term_cache(glossary_id)((status.st_ino, status.st_mtime_ns, status.st_size))

    def _build_terms(self, glossary_id: str, file_version: tuple[int, ...]) -> Glossary:
        """`file_version` is only a part of the cache key."""
        entries = self.read_glossary(glossary_id).get_entries(self._languages)
        return read_glossary(entries or (), *self._languages)

    def _list_ids(self) -> list[str]:
        return [path.stem for path in self.directory.glob("*.json") if _GLOSSARY_ID.fullmatch(path.stem)]

    def _get_path(self, glossary_id: str) -> Path:
        if not _GLOSSARY_ID.fullmatch(glossary_id):
            raise _create_not_found_error()
        return self.directory / f"{glossary_id}.json"


def _require_default_id(glossary_id: str) -> None:
    """The default glossary is the only one that exists without a file. It is then empty."""
    if glossary_id != DEFAULT_GLOSSARY_ID:
        raise _create_not_found_error() from None


def _create_not_found_error() -> HTTPException:
    return HTTPException(404, "no glossary has this ID")


@contextmanager
def _report_storage_errors() -> Iterator[None]:
    """A damaged file is the server's error, not that of the client whose request reads it."""
    try:
        yield
    except (InputError, OSError) as error:
        raise StorageError(str(error)) from None
