from dataclasses import replace

import numpy as np
import pytest

import fairseq_kg
from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.data import data_bin
from fairseq_kg.preprocessing import binarization


@pytest.mark.slow
def test_all_methods_batch_by_unannotated_lengths(data_bins, inputs, spm, tmp_path):
    fairseq_kg.prepare(replace(inputs, word_level=True, spm=spm), "kg", tmp_path)
    plain = [
        data_bin.IndexedTokenDataset(data_bins["plain"], "train", side).sizes for side in ("source", "target")
    ]
    for directory in (*data_bins.values(), tmp_path):
        assert np.array_equal(data_bin.read_batching_sizes(directory, "train"), plain)


@pytest.mark.slow
def test_parallel_workers_write_identical_files(inputs, data_bins, spm, tmp_path, monkeypatch):
    monkeypatch.setattr(binarization, "_PAIRS_PER_WORKER", 1000)
    monkeypatch.setattr(binarization, "_CHUNK_SIZE", 300)
    monkeypatch.setattr(binarization.joblib, "cpu_count", lambda: 2)
    fairseq_kg.prepare(replace(inputs, spm=spm), "tag", tmp_path)
    for name in ("train.source.bin", "train.target.bin", "corpus.json"):
        assert (tmp_path / name).read_bytes() == (data_bins["tag"] / name).read_bytes()


def test_lines_split_at_lf_and_held_out_splits_keep_empty_lines(tmp_path):
    (tmp_path / "a.en").write_bytes("\ufeffone\rtwo\r\n\r\nthree\u2028four".encode())
    (tmp_path / "a.de").write_bytes(b"eins zwei\n\ndrei vier\n")
    inputs = fairseq_kg.Inputs(source_lang="en", target_lang="de", train=tmp_path / "a", valid=tmp_path / "a")
    splits = fairseq_kg.prepare(inputs, "plain", tmp_path / "out")["splits"]
    assert (splits["train"]["pairs"], splits["train"]["left_out"], splits["valid"]["pairs"]) == (2, 1, 3)
    decode = Annotator(tmp_path / "out").tokenizer.decode
    assert list(map(decode, data_bin.IndexedTokenDataset(tmp_path / "out", "valid", "source"))) == [
        "one\rtwo",
        "",
        "three\u2028four",
    ]
