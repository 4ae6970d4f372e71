"""A restricted unpickler for other programs' files. It loads built-in containers and runs no code."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

from kge.errors import InputError

_ALLOWED_CLASSES = {
    ("collections", "defaultdict"): defaultdict,
    **{
        (module, container.__name__): container
        for module in ("builtins", "__builtin__")
        for container in (set, frozenset, list, dict)
    },
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED_CLASSES:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed; only plain containers are loaded")
        return _ALLOWED_CLASSES[module, name]


def read_pickled_dict(path: Path) -> dict[Any, Any]:
    with path.open("rb") as file:
        try:
            content = _RestrictedUnpickler(file).load()
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise InputError(f"this pickle cannot be read: {error}", path) from None
    if not isinstance(content, dict):
        raise InputError(f"expected a dictionary, not a {type(content).__name__}", path)
    return content
