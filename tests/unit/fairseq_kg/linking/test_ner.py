import pytest
import spacy

from fairseq_kg.linking import Linker, compute_coverage
from fairseq_kg.linking.ner import load_stop_words
from kge import InputError


def test_only_ner_spans_are_linked_and_counted(index_directory, tmp_path):
    pipeline = spacy.blank("en")
    labels = {"the United States": "GPE", "Nice": "GPE", "Atlantis": "GPE", "Acmetron": "ORG", "May": "DATE"}
    patterns = [{"label": label, "pattern": text} for text, label in labels.items()]
    pipeline.add_pipe("entity_ruler").add_patterns(patterns)
    pipeline.to_disk(tmp_path / "ner")
    linker = Linker(index_directory, ner=str(tmp_path / "ner"))
    line = "Nice beat  Munich, Atlantis, Acmetron and the United States in May."
    links = [(line[mention.start : mention.end], mention.entity) for mention in linker.link(line)]
    assert links == [("Nice", "Nice"), ("Acmetron", "acme"), ("United States", "United_States")]
    expected = {"ner_mentions": 4, "ner_mentions_in_graph": 2, "ner_share_in_graph": 0.5}
    assert compute_coverage(linker, [line, ""]).items() >= expected.items()


def test_missing_pipeline_is_rejected(index_directory, tmp_path):
    with pytest.raises(InputError, match="neither an installed spaCy pipeline"):
        Linker(index_directory, ner=str(tmp_path / "missing"))


def test_pipeline_without_ner_component_is_rejected(index_directory, tmp_path):
    spacy.blank("en").to_disk(tmp_path / "blank")
    with pytest.raises(InputError, match="no component"):
        Linker(index_directory, ner=str(tmp_path / "blank"))


def test_name_of_unrelated_package_is_rejected(index_directory):
    with pytest.raises(InputError, match="neither an installed spaCy pipeline"):
        Linker(index_directory, ner="pytest")


@pytest.mark.parametrize("language", ["en", "de", "deu", "fr", "zh"])
def test_stop_words_match_spacy(language):
    assert set(load_stop_words(language)) == spacy.util.get_lang_class(language).Defaults.stop_words
