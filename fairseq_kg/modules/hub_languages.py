"""The language codes of pretrained models, and the default model for a language pair."""

from collections.abc import Collection

from fairseq_kg.formats.languages import find_language_variants, get_primary_language, normalize_tag

# Small, fast, openly licensed, and available for over a thousand language pairs.
DEFAULT_MODEL = "Helsinki-NLP/opus-mt-{}-{}"
_MODELS_FOR_MISSING_PAIRS = {
    ("en", "pt"): "Helsinki-NLP/opus-mt-tc-big-en-pt",
    ("en", "tr"): "Helsinki-NLP/opus-mt-tc-big-en-tr",
    ("pt", "en"): "Helsinki-NLP/opus-mt-ROMANCE-en",
    ("ro", "en"): "Helsinki-NLP/opus-mt-ROMANCE-en",
}
_M2M_MODEL, _MADLAD_MODEL = "facebook/m2m100_418M", "google/madlad400-3b-mt"
_TAGS_BY_MODEL_CODE = {"pob": "pt-BR", "ns": "nso", "prs_Arab": "fa-AF"}
# The code to try if a model lacks a language: its standard variety, macrolanguage or current code.
_SUBSTITUTE_LANGUAGES = {
    "no": "nb",
    "ps": "pbt",
    "ff": "fuv",
    "qu": "quy",
    "sh": "sr",
    "nb": "no",
    "prs": "fa-af",
    "iw": "he",
    "in": "id",
}


def get_default_model(source_lang: str, target_lang: str) -> str:
    return DEFAULT_MODEL.format(get_primary_language(source_lang), get_primary_language(target_lang))


def suggest_model(source_lang: str, target_lang: str) -> str:
    """Return a published model for a pair that has no default model."""
    from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

    pair = get_primary_language(source_lang), get_primary_language(target_lang)
    codes = FAIRSEQ_LANGUAGE_CODES["m2m100"]
    has_pair = select_language_code(source_lang, codes, is_target=False) and select_language_code(
        target_lang, codes, is_target=True
    )
    return _MODELS_FOR_MISSING_PAIRS.get(pair, _M2M_MODEL if has_pair else _MADLAD_MODEL)


def select_language_code(tag: str, codes: Collection[str], is_target: bool) -> str | None:
    """Return the one of a model's `codes` that is closest to `tag`, or None.

    A target language must be in the script that `tag` implies, since the output would be in another.
    """
    if tag in codes:
        return tag
    codes_by_tag = {_TAGS_BY_MODEL_CODE.get(code, code): code for code in sorted(codes)}
    language, separator, subtags = normalize_tag(tag).partition("-")
    for candidate in (language, _SUBSTITUTE_LANGUAGES.get(language, language)):
        if variants := find_language_variants(candidate + separator + subtags, codes_by_tag, is_target):
            return codes_by_tag[variants[0]]
    return None
