from fairseq_kg.linking import Linker, compute_coverage


def test_coverage_counts_sentences_links_and_entities(index_directory):
    coverage = compute_coverage(Linker(index_directory), ["Munich and Paris", "Munich", "nothing"])
    assert coverage == {"sentences": 3, "sentences_with_link": 2, "links": 3, "entities": 2}
