import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
import torch
from annotated_types import Gt

import kge
from kge.errors import InputError
from kge.utils.validation import parse_document, validate_fields


@dataclass
class Config:
    steps: Annotated[int, Gt(0)] | None = None
    rate: float = 0.1
    schedule: Literal["constant", "linear"] = "linear"
    output: Path | None = None
    inputs: Sequence[Path] = ()


@pytest.mark.parametrize("values", [{"rate": 1}, {"output": "out"}, {"inputs": ["a", Path("b")]}])
def test_validate_fields_accepts_without_converting(values):
    validate_fields(config := Config(**values))
    assert all(getattr(config, name) is value for name, value in values.items())


def test_validate_fields_converts_numpy_scalar():
    validate_fields(config := Config(steps=np.int64(3)))
    assert type(config.steps) is int and config.steps == 3


def test_options_accept_torch_device():
    assert kge.Options(device=torch.device("cpu")) == kge.Options(device="cpu")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("steps", value) for value in (0, "8", 8.5, True)),
        *(("rate", value) for value in (math.nan, math.inf, None)),
        ("schedule", "cosine"),
        ("output", 3),
    ],
)
def test_validate_fields_names_field_and_value(name, value):
    with pytest.raises(InputError, match=f"^`{name}` .*, not {value!r}$"):
        validate_fields(Config(**{name: value}))


def test_parse_document_builds_dataclass():
    config = parse_document(Config, {"steps": 2, "output": "out"}, Path("config.json"))
    assert asdict(config) == asdict(Config(steps=2, output=Path("out")))


@pytest.mark.parametrize(("key", "value"), [("steps", "8"), ("steps", 0), ("schedule", "x"), ("unknown", 1)])
def test_parse_document_names_file_and_key(key, value):
    with pytest.raises(InputError, match=rf"^config\.json: .*'{key}'"):
        parse_document(Config, {key: value}, Path("config.json"))
