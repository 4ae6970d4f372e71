"""DeepL's endpoints that translate text and documents."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from starlette.responses import Response

from fairseq_kg.formats.documents.html import HtmlDocument
from fairseq_kg.formats.documents.xml import XmlDocument
from fairseq_kg.server.endpoints import Endpoint
from fairseq_kg.server.parameters import CommaSeparatedList, Parameters, StringList, UnsupportedOption
from fairseq_kg.server.service import MarkupParser, TranslationService, count_characters
from fairseq_kg.server.uploads import UploadParameters
from kge.errors import InputError

_TAG_LISTS = {"ignore_tags", "splitting_tags", "non_splitting_tags"}
_GlossaryIds = Annotated[CommaSeparatedList, Field(max_length=5)]


class _Customizations(Parameters):
    glossary_ids: _GlossaryIds = ()


class _CommonParameters(Parameters):
    """An option that is declared but never read accepts only the values that any translation satisfies."""

    target_lang: str
    source_lang: str | None = None
    glossary_id: str | None = None
    glossary_ids: _GlossaryIds = ()
    customizations: _Customizations = Field(default_factory=_Customizations)
    formality: Literal["default", "prefer_more", "prefer_less"] = "default"
    enable_beta_languages: bool = False

    def get_glossary_ids(self) -> list[str]:
        return [*filter(None, [self.glossary_id]), *self.glossary_ids, *self.customizations.glossary_ids]


class _TextParameters(_CommonParameters):
    text: Annotated[StringList, Field(min_length=1)]
    split_sentences: Annotated[Literal["0", "1", "nonewlines"], BeforeValidator(str)] = "1"
    tag_handling: Literal["html", "xml"] | None = None
    tag_handling_version: Literal["v1", "v2"] | None = None
    outline_detection: bool = True
    ignore_tags: CommaSeparatedList = ()
    splitting_tags: CommaSeparatedList = ()
    non_splitting_tags: CommaSeparatedList = ()
    model_type: Literal["quality_optimized", "prefer_quality_optimized", "latency_optimized"] | None = None
    preserve_formatting: bool = False
    show_billed_characters: bool = False
    show_translation_memory_matches: UnsupportedOption = False

    def get_markup_parser(self) -> MarkupParser | None:
        if self.tag_handling == "xml":
            return partial(XmlDocument, **self.model_dump(include={*_TAG_LISTS, "outline_detection"}))
        if names := _TAG_LISTS & self.model_fields_set:
            raise InputError(f"the parameter {min(names)!r} requires tag_handling=xml")
        return HtmlDocument if self.tag_handling else None


class _DocumentParameters(_CommonParameters, UploadParameters):
    output_format: str | None = None
    enable_watermark: UnsupportedOption = False


class _DocumentHandle(Parameters):
    document_id: str
    document_key: str


async def translate_text(service: TranslationService, parameters: _TextParameters) -> Any:
    service.languages.check_request(parameters.source_lang, parameters.target_lang)
    results = await service.translate_texts(
        parameters.text,
        parameters.get_glossary_ids(),
        parameters.get_markup_parser(),
        joins_lines=parameters.split_sentences != "1",
        splits_sentences=parameters.split_sentences != "0",
    )
    details = {"detected_source_language": service.languages.get_primary_languages()[0].upper()}
    if parameters.model_type:  # the only model is both the best and the fastest one
        details["model_type_used"] = parameters.model_type.removeprefix("prefer_")
    if parameters.tag_handling and parameters.tag_handling_version:
        details["tag_handling_version"] = parameters.tag_handling_version
    translations = [
        {
            "text": result.data.decode(),
            "billed_characters": count_characters(result),
            "warnings": [warning._asdict() for warning in result.warnings],
            **details,
        }
        for result in results
    ]
    return {"translations": translations}


async def upload_document(service: TranslationService, parameters: _DocumentParameters) -> Any:
    service.languages.check_request(parameters.source_lang, parameters.target_lang)
    output_format = parameters.output_format
    if output_format and f".{output_format.lower()}" not in parameters.get_format().extensions:
        raise InputError("the parameter 'output_format' must be the format of the input")
    job = await service.start_file_job(parameters, parameters.get_glossary_ids())
    return {"document_id": job.job_id, "document_key": job.key}


async def get_document_status(service: TranslationService, handle: _DocumentHandle) -> Any:
    job = service.jobs.get_job(handle.document_id, handle.document_key)
    status: dict[str, Any] = {"status": "translating"}
    if job.result:
        status = {"status": "done", "billed_characters": count_characters(job.result)}
        status["warnings"] = [warning._asdict() for warning in job.result.warnings]
    elif job.error:
        job.is_delivered = True
        status = {"status": "error", "error_message": job.error.detail}
    elif (seconds := job.estimate_remaining_seconds()) is not None:
        status["seconds_remaining"] = seconds
    return {"document_id": job.job_id, **status}


async def download_document(service: TranslationService, handle: _DocumentHandle) -> Response:
    job = service.jobs.get_job(handle.document_id, handle.document_key)
    response = job.create_download_response()
    service.jobs.remove_job(job)
    return response


ENDPOINTS = (
    Endpoint("POST", "/v2/translate", translate_text, _TextParameters),
    Endpoint("POST", "/v2/document", upload_document, _DocumentParameters, accepts_files=True),
    Endpoint("POST", "/v2/document/{document_id}", get_document_status, _DocumentHandle),
    Endpoint("POST", "/v2/document/{document_id}/result", download_document, _DocumentHandle),
)
