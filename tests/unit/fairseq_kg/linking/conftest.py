import numpy as np
import pytest

from fairseq_kg.linking import Linker, build_index
from kge import Graph

EDGES = """
Paris France, Paris Seine, Paris Louvre, Paris Europe, Nice France, France Europe, Germany Europe,
Munich Germany, Turkey Europe, Paris_(Texas) Texas, Austin Texas, Texas United_States, Jordan Asia,
New_York United_States, The_New_York_Times New_York, St._Louis United_States, May London, George London,
German Germany, London England, US United_States, Love_(song) Mary, Reading England, Barack_Obama US,
Côte_d'Ivoire Africa, İzmir Turkey, new_zealand Oceania, Sorghum Africa, John_Holmes_(Senator) US
"""
NAMES = """\
Germany\tGermany\tDeutschland
Germany\tFederal Republic
Munich\tMunich\tMünchen
Jordan\tJordan\tJordanien
Barack_Obama\tBarack Obama\tBarack Obama
Barack_Obama\tObama\tObama
acme\tAcmetron\tAkmetron
adidas\tadidas
"""


def build_graph(edges):
    pairs = [pair.split() for pair in edges.split(",")]
    entities = sorted({entity for pair in pairs for entity in pair})
    triples = [(entities.index(head), 0, entities.index(tail)) for head, tail in pairs]
    return Graph(entities, ["near"], np.array(triples, np.int32))


@pytest.fixture(scope="session")
def linking_graph():
    return build_graph(EDGES)


@pytest.fixture(scope="session")
def build_linker():
    """A function that writes `directory`/index and opens it. With `edges=None` there is no graph."""

    def build_in_directory(directory, edges=EDGES, names=NAMES, text=(), language="en"):
        (directory / "names.tsv").write_text(names, encoding="utf-8")
        names_paths = [directory / "names.tsv"] if names else []
        build_index(directory / "index", edges and build_graph(edges), names_paths, language, "de", text)
        return Linker(directory / "index")

    return build_in_directory


@pytest.fixture(scope="session")
def index_directory(build_linker, tmp_path_factory):
    directory = tmp_path_factory.mktemp("linking")
    build_linker(directory)
    return directory / "index"
