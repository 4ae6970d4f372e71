import pytest

from kge.cli import app
from kge.utils.console import format_parameters_as_flags


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("raise `max_minutes` or `dim`", "raise --max-minutes or --dim"),
        ('`device="cpu"`', "--device cpu"),
        ("`model='rotate'`", "--model rotate"),
        ("`dim=8`", "--dim 8"),
        ("`eval=False`", "--no-eval"),
        ("`tensorboard=True`", "--tensorboard"),
        ("`k`", "-k"),
    ],
)
def test_parameter_becomes_flag(message, expected):
    assert format_parameters_as_flags(message, app) == expected


@pytest.mark.parametrize("message", ["`read_graph`", "`kge train`", "`dim=False`", "max_minutes"])
def test_other_text_is_unchanged(message):
    assert format_parameters_as_flags(message, app) == message
