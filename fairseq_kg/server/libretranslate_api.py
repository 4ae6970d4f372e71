"""The endpoints of LibreTranslate's API."""

from asyncio import CancelledError, to_thread
from typing import Any, Literal
from urllib.parse import quote

from starlette.responses import Response

from fairseq_kg.formats.documents.html import HtmlDocument
from fairseq_kg.server.endpoints import Endpoint
from fairseq_kg.server.languages import AUTOMATIC_LANGUAGE, compute_known_word_percentage, get_language_name
from fairseq_kg.server.parameters import Parameters, ParametersWithBaseUrl, StringList, UnsupportedOption
from fairseq_kg.server.service import TranslationService
from fairseq_kg.server.uploads import FILE_SUFFIXES, UploadParameters

_DEBOUNCE_MILLISECONDS = 500


class _Languages(Parameters):
    source: str
    target: str


class _TextParameters(_Languages):
    q: str | list[str]
    format: Literal["text", "html"] = "text"
    alternatives: UnsupportedOption = False


class _FileParameters(_Languages, UploadParameters, ParametersWithBaseUrl):
    pass


class _DetectionParameters(Parameters):
    q: StringList


class _DownloadParameters(Parameters):
    name: str  # the job's ID, its key and the file name, joined by dots


def _describe_language(code: str) -> dict[str, str]:
    return {"code": code, "name": get_language_name(code)}


def _describe_detection(text: str, code: str) -> dict[str, Any]:
    return {"language": code, "confidence": compute_known_word_percentage(text, code)}


async def translate_text(service: TranslationService, parameters: _TextParameters) -> Any:
    service.languages.check_request(parameters.source, parameters.target)
    texts = [parameters.q] if isinstance(parameters.q, str) else parameters.q
    results = await service.translate_texts(texts, (), HtmlDocument if parameters.format == "html" else None)
    columns: dict[str, list[Any]] = {"translatedText": [result.data.decode() for result in results]}
    if parameters.source.lower() == AUTOMATIC_LANGUAGE:
        source = service.languages.get_primary_languages()[0]
        columns["detectedLanguage"] = await to_thread(
            lambda: [_describe_detection(text, source) for text in texts]
        )
    if any(result.warnings for result in results):
        columns["warnings"] = [[warning._asdict() for warning in result.warnings] for result in results]
    return {name: values[0] for name, values in columns.items()} if isinstance(parameters.q, str) else columns


async def translate_file(service: TranslationService, parameters: _FileParameters) -> Any:
    service.languages.check_request(parameters.source, parameters.target)
    job = await service.start_file_job(parameters)
    try:
        await job.finished.wait()
    except CancelledError:
        service.jobs.remove_job(job)
        raise
    if job.error:
        service.jobs.remove_job(job)
        raise job.error
    name = quote(f"{job.job_id}.{job.key}.{job.file_name}")
    return {"translatedFileUrl": f"{parameters.base_url}download_file/{name}"}


async def download_file(service: TranslationService, parameters: _DownloadParameters) -> Response:
    job_id, key, *_ = *parameters.name.split("."), ""
    return service.jobs.get_job(job_id, key).create_download_response()


async def detect_language(service: TranslationService, parameters: _DetectionParameters) -> Any:
    """Rank the server's two languages."""
    text, codes = " ".join(parameters.q), service.languages.get_primary_languages()
    detections = await to_thread(lambda: [_describe_detection(text, code) for code in codes])
    return sorted(detections, key=lambda detection: -detection["confidence"])


async def list_languages(service: TranslationService, _: Parameters) -> Any:
    source, target = service.languages.get_primary_languages()
    return [
        {**_describe_language(code), "targets": [target] if code == source else []}
        for code in dict.fromkeys((source, target))
    ]


async def get_settings(service: TranslationService, _: Parameters) -> Any:
    source, target = map(_describe_language, service.languages.get_primary_languages())
    has_key = service.options.api_key is not None
    return {
        "charLimit": -1,  # the limit is in bytes
        "frontendTimeout": _DEBOUNCE_MILLISECONDS,
        "apiKeys": has_key,
        "keyRequired": has_key,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": FILE_SUFFIXES,
        "language": {"source": source, "target": target},
    }


ENDPOINTS = (
    Endpoint("POST", "/translate", translate_text, _TextParameters),
    Endpoint("POST", "/translate_file", translate_file, _FileParameters, accepts_files=True),
    # Clients send no API key to these three. A download's URL contains the key of its job.
    Endpoint("GET", "/download_file/{name}", download_file, _DownloadParameters, is_public=True),
    Endpoint("GET POST", "/languages", list_languages, is_public=True),
    Endpoint("GET", "/frontend/settings", get_settings, is_public=True),
    Endpoint("POST", "/detect", detect_language, _DetectionParameters),
)
