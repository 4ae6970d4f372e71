import pytest

import kge
from fairseq_kg.demo.corpus import write_demo_data
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.formats.parallel import read_pairs
from fairseq_kg.linking import Linker, build_index
from fairseq_kg.linking.name_tables import read_names
from fairseq_kg.linking.surface_forms import find_name


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("demo")
    write_demo_data(output_directory)
    return output_directory


def read_split(directory, split):
    return list(read_pairs(directory / split, "en", "de"))


def test_demo_data_is_deterministic(directory, tmp_path):
    write_demo_data(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        path.name: path.read_bytes() for path in directory.iterdir()
    }


def test_splits_are_disjoint(directory):
    train, valid, test = (list(read_lines(directory / f"{split}.en")) for split in ("train", "valid", "test"))
    assert (len(train), len(set(valid)), len(set(test))) == (3000, 100, 200)
    assert len({*valid, *test} - set(train)) == 300


def test_held_out_names_occur_in_half_of_test_set(directory):
    names = [name.source for name in read_names([directory / "names.tsv"])]
    training = "\n".join(read_lines(directory / "train.en"))
    held_out = [name for name in names if not find_name(training, name)]
    assert 0.18 < len(held_out) / len(names) < 0.24
    unseen = [any(find_name(line, name) for name in held_out) for line in read_lines(directory / "test.en")]
    assert all(unseen[:8]) and sum(unseen) == 100


def test_every_name_is_linked_and_occurs_in_reference(directory, tmp_path):
    graph = kge.read_graph(directory / "graph.tsv")
    build_index(
        tmp_path / "index", graph, [directory / "names.tsv"], "en", "de", read_lines(directory / "train.en")
    )
    linker = Linker(tmp_path / "index")
    for english, german in {*read_split(directory, "train"), *read_split(directory, "test")}:
        mentions = linker.link(english)
        assert all(mention.row >= 0 and find_name(german, mention.target) for mention in mentions)
        masked_line = english
        for mention in reversed(mentions):
            masked_line = f"{masked_line[: mention.start]}x{masked_line[mention.end :]}"
        first_word, *other_words = (word for word in masked_line.split() if word not in ("I", "It"))
        assert first_word.rstrip("?") not in graph.entities, english
        assert not any(word[0].isupper() for word in other_words), english
