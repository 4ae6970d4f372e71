import pytest

from kge.utils.files import DECOMPRESSORS


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        with DECOMPRESSORS.get(path.suffix, open)(path, "wb") as file:
            file.write(text.encode(encoding))
        return path

    return write_file


@pytest.fixture
def get_named_triples():
    def get_named_triples(graph, split="train"):
        return [
            (graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in getattr(graph, split)
        ]

    return get_named_triples
