"""DeepL's endpoints for languages and usage."""

from typing import Any, Literal

from fairseq_kg.server.endpoints import Endpoint
from fairseq_kg.server.languages import get_language_name
from fairseq_kg.server.parameters import CommaSeparatedList, Parameters
from fairseq_kg.server.service import TranslationService

_UNLIMITED_CHARACTER_COUNT = 10**12  # DeepL's value for an account without a limit
_TARGET_VARIANTS = {"en": ("en-US", "en-GB"), "pt": ("pt-BR", "pt-PT")}  # clients refuse the bare codes
_FEATURES = {
    "translate_text": ("glossary", "tag_handling"),
    "translate_document": ("glossary",),
    "glossary": (),
}


class _LanguageType(Parameters):
    type: Literal["source", "target"] = "source"


class _LanguageResource(Parameters):
    resource: str
    include: CommaSeparatedList = ()  # further kinds of languages, of which this server has none


def _get_target_codes(service: TranslationService) -> tuple[str, ...]:
    language = service.languages.get_primary_languages()[1]
    return _TARGET_VARIANTS.get(language, (language,))


async def list_v2_languages(service: TranslationService, parameters: _LanguageType) -> Any:
    is_source = parameters.type == "source"
    codes = service.languages.get_primary_languages()[:1] if is_source else _get_target_codes(service)
    features = {} if is_source else {"supports_formality": False}
    return [{"language": code.upper(), "name": get_language_name(code), **features} for code in codes]


async def list_v3_languages(service: TranslationService, parameters: _LanguageResource) -> Any:
    if parameters.resource not in _FEATURES:
        return []
    source, target = service.languages.get_primary_languages()
    targets = (target,) if parameters.resource == "glossary" else _get_target_codes(service)
    return [
        {
            "lang": code,
            "name": get_language_name(code),
            "usable_as_source": code == source,
            "usable_as_target": code in targets,
            "status": "stable",
            "features": {name: {"status": "stable"} for name in _FEATURES[parameters.resource]},
        }
        for code in dict.fromkeys((source, *targets))
    ]


async def list_resources(service: TranslationService, _: Parameters) -> Any:
    return [
        {"name": resource, "features": [{"name": name} for name in names]}
        for resource, names in _FEATURES.items()
    ]


async def list_glossary_languages(service: TranslationService, _: Parameters) -> Any:
    source, target = service.languages.get_primary_languages()
    return {"supported_languages": [{"source_lang": source, "target_lang": target}]}


async def get_usage(service: TranslationService, _: Parameters) -> Any:
    character_count = service.metrics.get_character_count()
    return {"character_count": character_count, "character_limit": _UNLIMITED_CHARACTER_COUNT}


ENDPOINTS = (
    Endpoint("GET POST", "/v2/languages", list_v2_languages, _LanguageType),
    Endpoint("GET", "/v3/languages", list_v3_languages, _LanguageResource),
    Endpoint("GET", "/v3/languages/resources", list_resources),
    Endpoint("GET", "/v2/glossary-language-pairs", list_glossary_languages),
    Endpoint("GET POST", "/v2/usage", get_usage),
)
