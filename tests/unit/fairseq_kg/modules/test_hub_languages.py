import pytest

from fairseq_kg.modules.hub_languages import get_default_model, select_language_code, suggest_model

NLLB = [
    "deu_Latn",
    "zho_Hans",
    "zho_Hant",
    "nno_Latn",
    "nob_Latn",
    "pbt_Arab",
    "fuv_Latn",
    "quy_Latn",
    "prs_Arab",
    "pes_Arab",
    "tgl_Latn",
    "arb_Latn",
    "arb_Arab",
]


@pytest.mark.parametrize(
    ("codes", "expected_codes"),
    [
        (
            NLLB,
            {"de-CH": "deu_Latn", "zh": "zho_Hans", "zh-TW": "zho_Hant", "ar": "arb_Arab", "fa": "pes_Arab"},
        ),
        (NLLB, {"no": "nob_Latn", "ps": "pbt_Arab", "ff": "fuv_Latn", "qu": "quy_Latn", "fil": "tgl_Latn"}),
        (["pob", "por"], {"pt-BR": "pob", "pt": "por", "pt-PT": "por"}),
        (["pt", "pt_br", "es", "es_MX"], {"pt-BR": "pt_br", "es-MX": "es_MX", "es-AR": "es"}),
        (["cmn", "cmn_Hans", "cmn_Hant"], {"zh-Hant": "cmn_Hant", "zh-HK": "cmn_Hant"}),
        (["de", "no", "zh"], {"deu_Latn": "de", "nb": "no", "zh-CN": "zh", "zh-Hant": None, "fr": None}),
    ],
)
def test_target_tag_selects_closest_model_code(codes, expected_codes):
    assert {tag: select_language_code(tag, codes, is_target=True) for tag in expected_codes} == expected_codes


def test_source_may_be_in_another_script():
    assert select_language_code("zh-Hant", ["zh"], is_target=False) == "zh"


def test_default_model_is_named_by_short_codes():
    assert get_default_model("eng_Latn", "de-AT") == "Helsinki-NLP/opus-mt-en-de"


@pytest.mark.parametrize(
    ("target", "expected"), [("tr", "opus-mt-tc-big-en-tr"), ("ja", "m2m100_418M"), ("te", "madlad400-3b-mt")]
)
def test_suggested_model_has_the_pair(target, expected):
    assert suggest_model("en", target).endswith(expected)
