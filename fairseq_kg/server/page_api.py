"""The web page, and the endpoints that only it uses."""

from asyncio import to_thread
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from starlette.responses import Response

from fairseq_kg.inference.documents import DocumentTranslation
from fairseq_kg.linking.term_presence import find_term_spans
from fairseq_kg.server.endpoints import Endpoint
from fairseq_kg.server.glossary_entries import validate_term
from fairseq_kg.server.glossary_store import DEFAULT_GLOSSARY_ID, StoredGlossary
from fairseq_kg.server.languages import get_language_name
from fairseq_kg.server.parameters import Parameters
from fairseq_kg.server.service import TranslationService
from fairseq_kg.server.uploads import FILE_SUFFIXES, UploadParameters

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _Text(Parameters):
    text: str


class _GlossaryChanges(Parameters):
    removed_terms: Sequence[str] = ()
    entries: Sequence[tuple[str, str]] = ()


class _JobHandle(Parameters):
    job_id: str
    key: str


async def get_static_file(path: Path, service: TranslationService, _: Parameters) -> Response:
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])


async def get_settings(service: TranslationService, _: Parameters) -> Any:
    source, target = (
        {"code": code, "name": get_language_name(code)} for code in service.languages.get_primary_languages()
    )
    limit = service.options.max_file_bytes
    return {"source": source, "target": target, "file_suffixes": FILE_SUFFIXES, "max_file_bytes": limit}


async def translate_text(service: TranslationService, parameters: _Text) -> Any:
    (result,) = await service.translate_texts([parameters.text])
    parts = await to_thread(list, _iter_marked_parts(result, service.languages.target))
    warnings = [{"kind": warning.kind, "message": warning.message} for warning in result.warnings]
    return {"parts": parts, "warnings": warnings}


def _iter_marked_parts(result: DocumentTranslation, language: str) -> Iterator[dict[str, str]]:
    """Yield the pieces of a plain text's translation. A term or a name also has its glossary entry."""
    text, offset, paragraph_end = result.data.decode(), 0, 0
    for _, translation in result.translations:
        paragraph_start = text.index(translation.text, paragraph_end)
        paragraph_end = paragraph_start + len(translation.text)
        sources = {name.target or name.source: name.source for name in translation.entities if name.used}
        spans = [
            (paragraph_start + start, paragraph_start + end, f"{source} → {target}")
            for target, source in sources.items()
            for start, end in find_term_spans(translation.text, target, language)
        ]
        for start, end, entry in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= offset:
                yield from ({"text": text[offset:start]}, {"text": text[start:end], "term": entry})
                offset = end
    yield {"text": text[offset:]}


async def get_glossary(service: TranslationService, _: Parameters) -> Any:
    glossary = await to_thread(service.glossary_store.read_glossary, DEFAULT_GLOSSARY_ID)
    return {"entries": list(glossary.get_entries(service.languages.get_primary_languages()).items())}


async def update_glossary(service: TranslationService, changes: _GlossaryChanges) -> Response:
    languages = service.languages.get_primary_languages()
    new_entries = {validate_term(source): validate_term(target) for source, target in changes.entries}
    removed_terms = set(changes.removed_terms) - new_entries.keys()

    def apply_changes(glossary: StoredGlossary) -> None:
        entries = glossary.get_entries(languages) | new_entries
        glossary.set_entries(
            languages, {term: entries[term] for term in entries if term not in removed_terms}
        )

    await to_thread(service.glossary_store.update_glossary, DEFAULT_GLOSSARY_ID, apply_changes)
    return Response(status_code=204)


async def upload_file(service: TranslationService, upload: UploadParameters) -> Any:
    job = await service.start_file_job(upload)
    return {"path": f"api/files/{job.job_id}/{job.key}"}


async def get_file_status(service: TranslationService, handle: _JobHandle) -> Any:
    job = service.jobs.get_job(handle.job_id, handle.key)
    path = Path(job.file_name)
    return {
        "file_name": f"{path.stem}.{service.languages.target}{path.suffix}",
        "is_finished": job.finished.is_set(),
        "completed_fraction": job.completed_fraction,
        "warnings": [warning._asdict() for warning in job.result.warnings] if job.result else [],
    }


async def download_file(service: TranslationService, handle: _JobHandle) -> Response:
    return service.jobs.get_job(handle.job_id, handle.key).create_download_response()


async def delete_file(service: TranslationService, handle: _JobHandle) -> Response:
    service.jobs.remove_job(service.jobs.get_job(handle.job_id, handle.key))
    return Response(status_code=204)


_JOB_PATH = "/api/files/{job_id}/{key}"
ENDPOINTS = (
    Endpoint("GET", "/", partial(get_static_file, _STATIC_DIRECTORY / "index.html"), is_public=True),
    *(
        Endpoint("GET", f"/static/{path.name}", partial(get_static_file, path), is_public=True)
        for path in _STATIC_DIRECTORY.iterdir()
        if path.suffix != ".html"
    ),
    Endpoint("GET", "/api/settings", get_settings),
    Endpoint("POST", "/api/translate", translate_text, _Text),
    Endpoint("GET", "/api/glossary", get_glossary),
    Endpoint("PATCH", "/api/glossary", update_glossary, _GlossaryChanges),
    Endpoint("POST", "/api/files", upload_file, UploadParameters, accepts_files=True),
    Endpoint("GET", _JOB_PATH, get_file_status, _JobHandle),
    Endpoint("DELETE", _JOB_PATH, delete_file, _JobHandle),
    Endpoint("GET", f"{_JOB_PATH}/result", download_file, _JobHandle),
)
