from types import SimpleNamespace

from fairseq import scoring

import fairseq_kg
from fairseq_kg.data.text_dictionary import TextDictionary

fairseq_kg.register()


def test_build_scorer_replaces_bleu_only_for_text_dictionary(monkeypatch):
    monkeypatch.setattr(scoring.bleu, "Scorer", lambda config: "token scorer")  # the real one is compiled
    dictionary = TextDictionary(range(10))
    assert isinstance(scoring.build_scorer("bleu", dictionary), scoring.bleu.SacrebleuScorer)
    stock_dictionary = SimpleNamespace(pad=dictionary.pad, eos=dictionary.eos, unk=dictionary.unk)
    assert scoring.build_scorer("bleu", stock_dictionary) == "token scorer"
