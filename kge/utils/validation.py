"""Validation of configuration dataclasses and stored JSON, with pydantic.

pydantic is imported on first use, because `--help` imports the configuration classes.
"""

import json
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, cast, get_type_hints

from kge.errors import InputError


def _create_adapter(schema: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(schema)


def _create_field_adapters(config_class: Any) -> dict[str, Any]:
    """Each adapter validates a 1-tuple, because pydantic takes no config for a bare dataclass type."""
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
    hints = get_type_hints(config_class, include_extras=True)
    return {
        field.name: TypeAdapter(cast(Any, tuple)[hints[field.name]], config=config)
        for field in fields(config_class)
    }


_get_adapter: Callable[[Any], Any] = cache(_create_adapter)
_get_field_adapters: Callable[[Any], dict[str, Any]] = cache(_create_field_adapters)


def parse_document[T](schema: type[T], document: Any, path: Path) -> T:
    """Build a `schema` (a dataclass or TypedDict) from parsed JSON that was read from `path`.

    Raises:
        InputError: A key is missing, unknown or of the wrong type. The message names `path` and the key.
    """
    from pydantic import ValidationError

    try:
        return _get_adapter(schema).validate_json(json.dumps(document), strict=True, extra="forbid")
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(map(str, details["loc"]))
        raise InputError(f"the file is damaged: key {key!r} is invalid ({details['msg']})", path) from None


def validate_fields(config: Any) -> None:
    """Check each field of a dataclass against its annotation, including `annotated_types` bounds.

    A NumPy scalar is replaced by the Python number. No other value is converted, since values are hashed into
    the keys that identify a run. A string is accepted for a `Path`. Floats must be finite.

    Raises:
        InputError: A value is invalid. The message names the field.
    """
    from pydantic import ValidationError

    for name, adapter in _get_field_adapters(type(config)).items():
        value = getattr(config, name)
        if getattr(value, "ndim", None) == 0:
            object.__setattr__(config, name, value := value.item())
        try:
            adapter.validate_python((value,))
        except ValidationError as error:
            try:
                adapter.validate_python((_convert_to_paths(value),))
            except ValidationError:
                reason = error.errors()[0]["msg"].removeprefix("Input ")
                raise InputError(f"`{name}` {reason}, not {value!r}") from None


def _convert_to_paths(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_convert_to_paths, value))
    return Path(value) if isinstance(value, str | PathLike) else value
