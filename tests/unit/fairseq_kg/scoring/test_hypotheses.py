import json

from fairseq_kg.scoring.hypotheses import read_hypotheses


def test_text_file_gets_forced_names_only_from_matching_json_file(tmp_path):
    (text_path := tmp_path / "test.txt").write_text("Hallo. Rom\n")
    assert read_hypotheses(text_path) == (["Hallo. Rom"], None)
    (tmp_path / "test.json").write_text(json.dumps({"lines": ["Hallo. Rom"], "forced": [["Rom"]]}))
    assert read_hypotheses(text_path) == (["Hallo. Rom"], [["Rom"]])
    text_path.write_text("Hallo Rom.\n")
    assert read_hypotheses(text_path) == (["Hallo Rom."], None)
