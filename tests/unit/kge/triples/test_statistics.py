from kge.datasets.loading import read_graph
from kge.triples.statistics import stats

TRIPLES = [("Zürich", "in", "Schweiz"), ("Bern", "in", "Schweiz"), ("Bern", "near", "Zürich")]
TSV = "".join("\t".join(triple) + "\n" for triple in TRIPLES)


def test_stats_count_duplicates_leaks_and_unseen_entities(tmp_path):
    (tmp_path / "train.txt").write_text(TSV + TSV)
    (tmp_path / "test.txt").write_text("Bern\tin\tSchweiz\nBasel\tin\tSchweiz\n")
    assert stats(read_graph(tmp_path)) == {
        "entities": 4,
        "relations": 2,
        "triples": 4,
        "train": 3,
        "valid": 0,
        "test": 2,
        "duplicates": 3,
        "leaked": 1,
        "leaked_duplicates": 0,
        "valid_unseen": 0,
        "test_unseen": 1,
        "labels": 0,
        "types": 0,
        "same_as": 0,
        "skipped": {},
    }


def test_stats_count_reversed_and_inverse_duplicates_apart_from_exact_leaks(tmp_path):
    parents = [(f"parent{index}", f"child{index}") for index in range(20)]
    train = [f"{parent}\tparent of\t{child}\n" for parent, child in parents] + ["a\tknows\tb\n"]
    inverses = [f"{child}\tchild of\t{parent}\n" for parent, child in parents[:5]]
    (tmp_path / "train.txt").write_text("".join(train))
    (tmp_path / "test.txt").write_text("".join([*inverses, "b\tknows\ta\n", train[0], "a\towes\tb\n"]))
    counts = stats(read_graph(tmp_path))
    assert (counts["leaked"], counts["leaked_duplicates"]) == (1, 6)
