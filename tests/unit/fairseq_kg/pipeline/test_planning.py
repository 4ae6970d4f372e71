import json
from pathlib import Path

import pytest

from fairseq_kg import Budget
from fairseq_kg.pipeline import planning
from fairseq_kg.pipeline.cluster import Cluster
from fairseq_kg.pipeline.stages import StageCache
from kge import InputError

DATA_BIN = Path(__file__).parents[3] / "data" / "fairseq_kg" / "data-bin"


@pytest.mark.parametrize("process_count", [1, 2, 4, 16])
def test_tokens_per_update_are_independent_of_process_count(process_count):
    cluster = Cluster(Budget(updates=10, processes=process_count, device="cpu"))
    plan = planning.make_plan(cluster, "big", DATA_BIN)
    assert plan.max_tokens * plan.accumulate * process_count == 32768 and plan.max_tokens <= 4096


def test_model_size_is_kept_on_another_device(monkeypatch, tmp_path):
    monkeypatch.setattr("fairseq_kg.pipeline.cluster.count_gpus", lambda: 1)
    for device in (None, "cpu"):
        cluster = Cluster(Budget(device=device))
        stages = StageCache(tmp_path, cluster.budget.settings)
        assert planning.get_model_size(stages, cluster, 2_000_000) == "base"


def test_stored_plan_is_validated(monkeypatch, tmp_path):
    cluster = Cluster(Budget(updates=10, device="cpu"))
    stages, path = StageCache(tmp_path, cluster.budget.settings), tmp_path / "plan.json"
    arguments = stages, "key", cluster, "tiny", DATA_BIN, "kg_translation"
    assert planning.get_plan(*arguments) == planning.make_plan(cluster, "tiny", DATA_BIN)
    document = json.loads(path.read_text())
    document["plan"]["updates"] = "ten"
    del document["checksum"]
    path.write_text(json.dumps(document))
    monkeypatch.setattr(StageCache, "run_stage", lambda *arguments: path)
    with pytest.raises(InputError, match=r"plan\.json.*plan\.updates"):
        planning.get_plan(*arguments)
