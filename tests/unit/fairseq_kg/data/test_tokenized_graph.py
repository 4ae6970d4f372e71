import pytest

import fairseq_kg
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from kge import InputError

pytestmark = pytest.mark.slow


def test_duplicate_names_get_a_suffix_except_for_the_highest_degree(spm, tmp_path):
    towns = [f"town{index}" for index in range(12)]
    (tmp_path / "graph.tsv").write_text(
        "".join(f"{town}\tin\tland\n" for town in towns) + "town7\tnear\tsea\n"
    )
    (tmp_path / "names.tsv").write_text(
        "".join(f"{town}\tSpring ▁</s>\n" for town in towns) + "town3\tOld Spring\n", encoding="utf-8"
    )
    inputs = fairseq_kg.GraphInputs(graph=tmp_path / "graph.tsv", names=tmp_path / "names.tsv", spm=spm)
    fairseq_kg.prepare_graph(inputs, tmp_path / "bin")
    graph = TokenizedGraph(tmp_path / "bin")
    sequences = {town: graph.get_name_tokens(graph.entities.get_id(town)) for town in towns}
    assert [graph.decode(tokens) for tokens in sequences.values()] == [
        f"Spring ▁</s> [{town}]" for town in towns
    ]
    assert min(towns, key=lambda town: len(sequences[town])) == "town7"
    for name in ("Spring ▁</s>", "Spring ▁</s> (town)"):
        with pytest.raises(InputError, match="town"):
            graph.parse_query(name, "in", None)
    for name in ("town3", "Spring ▁</s> [town3]", "Old Spring"):
        assert graph.parse_query("?", "in", name) == (graph.entities.get_id("town3"), 1)
