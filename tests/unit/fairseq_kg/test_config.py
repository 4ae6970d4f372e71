from functools import partial
from pathlib import Path

import pytest

from fairseq_kg import Budget, GraphInputs, Inputs
from kge import InputError

create_inputs = partial(Inputs, source_lang="en", target_lang="de", train="train", valid="valid")


@pytest.mark.parametrize(
    ("create_config", "name", "value"),
    [
        *((Budget, "max_minutes", value) for value in (0, float("inf"), float("nan"))),
        *((Budget, name, 0) for name in ("updates", "processes", "jobs")),
        (Budget, "seed", -1),
        (Budget, "size", "huge"),
        (Budget, "device", "gpu"),
        (create_inputs, "vocab_size", 0),
        (create_inputs, "subword_scope", "none"),
        (partial(GraphInputs, graph="graph.tsv"), "vocab_size", 0),
    ],
)
def test_invalid_value_names_the_field(create_config, name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        create_config(**{name: value})


def test_inputs_accept_strings_and_rows():
    rows = [("Munich", "Munich", "München")]
    inputs = create_inputs(graph="graph.tsv", names=rows)
    assert (inputs.train, inputs.graph, inputs.names) == ((Path("train"),), (Path("graph.tsv"),), (rows,))
