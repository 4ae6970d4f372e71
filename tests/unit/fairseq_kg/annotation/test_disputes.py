from dataclasses import replace

import fairseq_kg
from fairseq_kg.annotation.annotator import ANNOTATOR_DIRECTORY
from fairseq_kg.annotation.disputes import read_disputed_names


def test_glossary_term_is_never_disputed(inputs, spm, tmp_path):
    (tmp_path / "names.tsv").write_text("Berlin\tBerlin\tSpreeathen\n")
    (tmp_path / "terms.tsv").write_text("en\tde\nParis\tLutetia\n")
    (tmp_path / "train.tsv").write_text("I like Paris and Berlin.\tIch mag Paris und Berlin.\n" * 5)
    names = tmp_path / "names.tsv", tmp_path / "terms.tsv"
    inputs = replace(inputs, train=tmp_path / "train.tsv", names=names, graph=(), embeddings=None, spm=spm)
    assert fairseq_kg.prepare(inputs, "tag", tmp_path / "bin")["splits"]["train"]["links"] == 10
    assert read_disputed_names(tmp_path / "bin" / ANNOTATOR_DIRECTORY) == {("Berlin", "Spreeathen")}
