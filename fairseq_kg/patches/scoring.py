"""A fix to the BLEU score that fairseq-generate prints."""

from typing import Any

from fairseq import scoring


def patch_build_scorer() -> None:
    """Score detokenized text with sacreBLEU. fairseq's default BLEU would compare subword token IDs."""
    original_build_scorer = scoring.build_scorer

    def build_scorer(choice: Any, dictionary: Any) -> Any:
        if getattr(dictionary, "decodes_to_text", False) and getattr(choice, "_name", choice) == "bleu":
            return scoring.bleu.SacrebleuScorer(scoring.bleu.SacrebleuConfig())
        return original_build_scorer(choice, dictionary)

    scoring.build_scorer = build_scorer
