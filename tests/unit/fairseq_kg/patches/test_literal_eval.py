import pytest
from fairseq import utils

import fairseq_kg
from kge import InputError

fairseq_kg.register()


def test_eval_supports_list_concatenation_and_repetition():
    assert utils.eval_str_list("[1] + [2, -3] * 2", int) == [1, 2, -3, 2, -3]


@pytest.mark.parametrize("text", ["[len('a')]", "[(1).real]", "[name]"])
def test_eval_rejects_calls_attributes_and_names(text):
    with pytest.raises(InputError, match="is not a literal"):
        utils.eval_str_list(text, int)
