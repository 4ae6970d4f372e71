import pytest

import kge
from fixtures.training import ZIPF_GRAPH
from kge.parallel.process_group import ProcessGroup
from kge.training.link_prediction_task import LinkPredictionTask
from kge.training.memory_estimate import check_memory
from kge.training.recipes import resolve_config


def test_sharding_admits_a_table_unless_it_is_also_loaded_whole(monkeypatch):
    monkeypatch.setattr("kge.training.memory_estimate.get_available_memory", lambda: 4e9)
    graph = kge.Graph(["entity"] * 1_000_000, ZIPF_GRAPH.relations, ZIPF_GRAPH.train)
    arguments = LinkPredictionTask, graph, resolve_config(graph, kge.Options(dim=500)), "cpu"
    check_memory(*arguments, ProcessGroup(0, 4))  # the table and its optimizer state have 4 GB each
    with pytest.raises(kge.InputError, match=r"needs 8\.\d GB"):
        check_memory(*arguments)
    with pytest.raises(kge.InputError, match=r"needs 4\.6 GB"):
        check_memory(*arguments, ProcessGroup(0, 4), loads_whole_table=True)
