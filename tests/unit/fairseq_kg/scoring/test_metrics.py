import inspect
import json

import pytest
import sacrebleu

from fairseq_kg import name_cases, score, significance
from fairseq_kg.linking import Linker, build_index
from fairseq_kg.scoring.metrics import find_leaked_lines
from fairseq_kg.scoring.name_accuracy import NameCase
from kge import InputError

SOURCES = ["We flew from Munich to Rome.", "Berlin is large.", "I like Vienna."]
REFERENCES = ["Wir flogen von München nach Rom.", "Berlin ist groß.", "Ich mag die Hauptstadt."]
CASES = [
    NameCase(0, "m", "Munich", "München"),
    NameCase(0, "r", "Rome", "Rom", unseen=True),
    NameCase(1, "b", "Berlin", "Berlin", unseen=True),
]


def test_name_cases_selects_mentions_with_target_in_reference(tmp_path):
    names = tmp_path / "names.tsv"
    names.write_text("m\tMunich\tMünchen\nr\tRome\tRom\nb\tBerlin\nv\tVienna\tWien\n", encoding="utf-8")
    build_index(tmp_path / "index", None, [names], "en", "de")
    linker = Linker(tmp_path / "index")
    assert (
        name_cases(linker, SOURCES, REFERENCES, iter(["Romeo left Munich's zoo.", "", "Berliner"])) == CASES
    )
    assert not any(case.unseen for case in name_cases(linker, SOURCES, REFERENCES))


def test_name_cases_annotations_are_evaluable():
    assert inspect.signature(name_cases).parameters["linker"].annotation is Linker


def test_score_matches_sacrebleu_and_groups_name_cases():
    hypotheses = ["Wir flogen von München nach Rome.", "Berlin ist klein.", "Ich mag Wien."]
    result = score(hypotheses, REFERENCES, CASES, target_lang="de")
    assert result["bleu"] == sacrebleu.corpus_bleu(hypotheses, [REFERENCES]).score
    assert result["chrf"] == sacrebleu.corpus_chrf(hypotheses, [REFERENCES]).score
    assert "tok:13a" in result["bleu_signature"] and "nc:6" in result["chrf_signature"]
    assert result["names"] == {
        "all": {"cases": 3, "right": 2, "forced": 0, "accuracy": 2 / 3},
        "differing": {"cases": 2, "right": 1, "forced": 0, "accuracy": 0.5},
        "distinct": {"cases": 2, "right": 1, "forced": 0, "accuracy": 0.5},
        "unseen": {"cases": 2, "right": 1, "forced": 0, "accuracy": 0.5},
    }


def test_distinct_group_uses_first_case_of_each_name():
    cases = [NameCase(line, "r", "Rome", "Rom") for line in range(3)]
    names = score(["Rome", "Rom", "Rom"], ["Rom"] * 3, cases)["names"]
    assert (names["differing"]["right"], names["distinct"]["cases"], names["distinct"]["right"]) == (2, 1, 0)


def test_forced_name_does_not_count_as_correct():
    hypotheses = ["Wir flogen nach Rom. München", "Berlin ist groß.", ""]
    names = score(hypotheses, REFERENCES, CASES, [["München"], [], []])["names"]
    assert names["all"] == {"cases": 3, "right": 2, "forced": 1, "accuracy": 2 / 3}


def test_generated_and_forced_occurrences_count_separately():
    cases = [NameCase(0, "r", "Rome", "Rom")] * 2
    counts = score(["Rom ist. Rom"], ["Rom ist Rom."], cases, [["Rom"]])["names"]["all"]
    assert (counts["right"], counts["forced"]) == (1, 1)


def test_accuracy_is_none_without_cases():
    assert score(REFERENCES, REFERENCES)["names"]["all"]["accuracy"] is None


def test_bleu_tokenizes_chinese_by_character():
    assert score(["我们今天住在上海"], ["我们今天住在北京"], target_lang="zh-CN")["bleu"] > 50


def test_score_rejects_unaligned_or_empty_input():
    with pytest.raises(InputError, match="2 lines but the reference has 3"):
        score(REFERENCES[:2], REFERENCES)
    with pytest.raises(InputError, match="no lines"):
        score([], [])


def test_significance_is_deterministic_and_one_for_identical_systems():
    references = [f"Das ist der Satz mit der Nummer {number}." for number in range(30)]
    baseline = [line.replace("Satz", "Hund" * (1 + number % 3)) for number, line in enumerate(references)]
    result = significance(baseline, references, references)
    assert result["bleu"] < 0.01 and result["chrf"] < 0.01
    assert json.dumps(result) == json.dumps(significance(baseline, references, references))
    assert significance(baseline, baseline, references)["bleu"] == 1


def test_find_leaked_lines_ignores_case_spacing_and_blank_lines():
    assert find_leaked_lines([*SOURCES, ""], iter(["", "berlin is  large .", "I like"])) == [1]


def test_score_adds_metrics_without_leaked_lines():
    hypotheses = [REFERENCES[0], "Berlin ist klein.", "Ich mag die Stadt."]
    expected = score(hypotheses[1:], REFERENCES[1:])
    result = score(hypotheses, REFERENCES, leaked=[0])
    assert result["without_leaked"] == {"bleu": expected["bleu"], "chrf": expected["chrf"]}
    assert result["bleu"] == score(hypotheses, REFERENCES)["bleu"] > expected["bleu"]
    assert score(hypotheses, REFERENCES, leaked=[0, 1, 2])["without_leaked"] is None
