"""DeepL's glossary endpoints. A glossary has one language pair in version 2, and any number in version 3."""

from asyncio import to_thread
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from fairseq_kg.server.endpoints import Endpoint
from fairseq_kg.server.glossary_entries import EntriesFormat, format_entries, parse_entries
from fairseq_kg.server.glossary_store import Dictionary, StoredGlossary
from fairseq_kg.server.languages import parse_primary_language
from fairseq_kg.server.parameters import Parameters
from fairseq_kg.server.service import TranslationService
from kge.errors import InputError

_Name = Annotated[str, Field(min_length=1, max_length=1024)]
_Language = Annotated[str, AfterValidator(parse_primary_language)]


class _GlossaryId(Parameters):
    glossary_id: str


class _Languages(Parameters):
    source_lang: _Language
    target_lang: _Language

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang


class _Entries(_Languages):
    entries: str
    entries_format: EntriesFormat = "tsv"


class _DictionaryId(_GlossaryId, _Languages):
    pass


class _DictionaryReplacement(_GlossaryId, _Entries):
    pass


class _V2Creation(_Entries):
    name: _Name


class _V3Creation(Parameters):
    name: _Name
    dictionaries: Annotated[list[_Entries], Field(min_length=1)]


class _V3Update(_GlossaryId):
    name: _Name | None = None
    dictionaries: Sequence[_Entries] = ()


def _parse_dictionaries(items: Sequence[_Entries]) -> list[Dictionary]:
    if len({item.languages for item in items}) < len(items):
        raise InputError("two dictionaries have the same languages")
    return [
        Dictionary(*item.languages, parse_entries(item.entries, item.entries_format, item.languages))
        for item in items
    ]


def _describe_dictionary(dictionary: Dictionary) -> dict[str, Any]:
    source, target = dictionary.languages
    return {"source_lang": source, "target_lang": target, "entry_count": len(dictionary.entries)}


def _describe_v3_glossary(glossary: StoredGlossary) -> dict[str, Any]:
    return {
        "glossary_id": glossary.glossary_id,
        "name": glossary.name,
        "creation_time": glossary.creation_time,
        "dictionaries": list(map(_describe_dictionary, glossary.dictionaries)),
    }


def _convert_to_v2(description: dict[str, Any]) -> dict[str, Any]:
    (dictionary,) = description.pop("dictionaries")
    return description | dictionary | {"ready": True}


def _get_required_entries(glossary: StoredGlossary, languages: tuple[str, str]) -> dict[str, str]:
    if not (entries := glossary.get_entries(languages)):
        raise HTTPException(404, "the glossary has no dictionary for {} to {}".format(*languages))
    return entries


async def _create_glossary(service: TranslationService, name: str, items: Sequence[_Entries]) -> Any:
    glossary = StoredGlossary(name, await to_thread(_parse_dictionaries, items))
    await to_thread(service.glossary_store.create_glossary, glossary)
    return _describe_v3_glossary(glossary)


async def _read_v2_glossary(service: TranslationService, glossary_id: str) -> StoredGlossary:
    glossary = await to_thread(service.glossary_store.read_glossary, glossary_id)
    if len(glossary.dictionaries) != 1:
        raise InputError("the glossary does not have exactly one language pair; use /v3/glossaries")
    return glossary


async def create_v2_glossary(service: TranslationService, parameters: _V2Creation) -> Response:
    return JSONResponse(_convert_to_v2(await _create_glossary(service, parameters.name, [parameters])), 201)


async def create_v3_glossary(service: TranslationService, parameters: _V3Creation) -> Response:
    return JSONResponse(await _create_glossary(service, parameters.name, parameters.dictionaries), 201)


async def list_v2_glossaries(service: TranslationService, parameters: Parameters) -> Any:
    descriptions = (await list_v3_glossaries(service, parameters))["glossaries"]
    return {"glossaries": [_convert_to_v2(item) for item in descriptions if len(item["dictionaries"]) == 1]}


async def list_v3_glossaries(service: TranslationService, _: Parameters) -> Any:
    descriptions = map(_describe_v3_glossary, service.glossary_store.iter_glossaries())
    return {
        "glossaries": await to_thread(lambda: sorted(descriptions, key=lambda item: item["creation_time"]))
    }


async def get_v2_glossary(service: TranslationService, parameters: _GlossaryId) -> Any:
    return _convert_to_v2(_describe_v3_glossary(await _read_v2_glossary(service, parameters.glossary_id)))


async def get_v3_glossary(service: TranslationService, parameters: _GlossaryId) -> Any:
    return _describe_v3_glossary(
        await to_thread(service.glossary_store.read_glossary, parameters.glossary_id)
    )


async def get_v2_entries(service: TranslationService, parameters: _GlossaryId) -> Response:
    glossary = await _read_v2_glossary(service, parameters.glossary_id)
    return Response(format_entries(glossary.dictionaries[0].entries), media_type="text/tab-separated-values")


async def get_v3_entries(service: TranslationService, parameters: _DictionaryId) -> Any:
    glossary = await to_thread(service.glossary_store.read_glossary, parameters.glossary_id)
    entries = format_entries(_get_required_entries(glossary, parameters.languages))
    dictionary = parameters.model_dump(exclude={"glossary_id"}) | {
        "entries": entries,
        "entries_format": "tsv",
    }
    # The specification has the dictionary at the top level, but the official clients read a list.
    return dictionary | {"dictionaries": [dictionary]}


async def update_glossary(service: TranslationService, parameters: _V3Update) -> Any:
    dictionaries = await to_thread(_parse_dictionaries, parameters.dictionaries)

    def merge_changes(glossary: StoredGlossary) -> None:
        glossary.name = parameters.name or glossary.name
        for item in dictionaries:
            glossary.set_entries(item.languages, glossary.get_entries(item.languages) | item.entries)

    glossary = await to_thread(service.glossary_store.update_glossary, parameters.glossary_id, merge_changes)
    return _describe_v3_glossary(glossary)


async def replace_dictionary(service: TranslationService, parameters: _DictionaryReplacement) -> Any:
    (dictionary,) = await to_thread(_parse_dictionaries, [parameters])
    await to_thread(
        service.glossary_store.update_glossary,
        parameters.glossary_id,
        lambda glossary: glossary.set_entries(dictionary.languages, dictionary.entries),
    )
    return _describe_dictionary(dictionary)


async def delete_dictionary(service: TranslationService, parameters: _DictionaryId) -> Response:
    def remove_entries(glossary: StoredGlossary) -> None:
        _get_required_entries(glossary, parameters.languages)
        glossary.set_entries(parameters.languages, {})

    await to_thread(service.glossary_store.update_glossary, parameters.glossary_id, remove_entries)
    return Response(status_code=204)


async def delete_glossary(service: TranslationService, parameters: _GlossaryId) -> Response:
    await to_thread(service.glossary_store.delete_glossary, parameters.glossary_id)
    return Response(status_code=204)


_V2_PATH, _V3_PATH = "/v2/glossaries/{glossary_id}", "/v3/glossaries/{glossary_id}"
ENDPOINTS = (
    Endpoint("POST", "/v2/glossaries", create_v2_glossary, _V2Creation, accepts_files=True),
    Endpoint("GET", "/v2/glossaries", list_v2_glossaries),
    Endpoint("GET", _V2_PATH, get_v2_glossary, _GlossaryId),
    Endpoint("DELETE", _V2_PATH, delete_glossary, _GlossaryId),
    Endpoint("GET", f"{_V2_PATH}/entries", get_v2_entries, _GlossaryId),
    Endpoint("POST", "/v3/glossaries", create_v3_glossary, _V3Creation, accepts_files=True),
    Endpoint("GET", "/v3/glossaries", list_v3_glossaries),
    Endpoint("GET", _V3_PATH, get_v3_glossary, _GlossaryId),
    Endpoint("PATCH", _V3_PATH, update_glossary, _V3Update, accepts_files=True),
    Endpoint("DELETE", _V3_PATH, delete_glossary, _GlossaryId),
    Endpoint("GET", f"{_V3_PATH}/entries", get_v3_entries, _DictionaryId),
    Endpoint(
        "PUT", f"{_V3_PATH}/dictionaries", replace_dictionary, _DictionaryReplacement, accepts_files=True
    ),
    Endpoint("DELETE", f"{_V3_PATH}/dictionaries", delete_dictionary, _DictionaryId),
)
