"""Resuming: an output directory records the request that produced it, and refuses any other request."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kge.errors import InputError
from kge.utils.storage import lock_directory, read_json, write_json
from kge.utils.validation import parse_document


def check_same_request(stored: Mapping[str, Any], request: Mapping[str, Any], directory: Path) -> None:
    """Raise `InputError`, naming the parameter, if a value of `request` differs from the `stored` one."""
    for name, value in request.items():
        if (stored_value := stored.get(name)) != value:
            previous = f"`{name}` not set" if stored_value is None else f"`{name}={stored_value!r}`"
            current = "not set" if value is None else f"`{name}={value!r}`"
            difference = "other data or labels" if name == "data" else f"{previous} (now {current})"
            raise InputError(f"this directory holds a run with {difference}; choose another `out`", directory)


@dataclass(frozen=True)
class RunRecord:
    """The JSON file in which a resumable job stores its request and its state.

    Attributes:
        path: The file, in the job's output directory.
        request: The values that determine the result, by parameter name.
        result_patterns: Globs for the results. The request may change until one of them matches a file.
        request_key: The JSON key of the request.
        command: The `fairseq-kg` command, if several write a file of this name.
        version: The newest readable format, which is also the one written.
    """

    path: Path
    request: Mapping[str, Any]
    result_patterns: Sequence[str]
    request_key: str = "request"
    command: str | None = None
    version: int = 1

    def lock(self, wait: bool = False) -> AbstractContextManager[None]:
        """Lock the output directory. Unless `wait` is set, raise `LockHeldError` if it is in use."""
        return lock_directory(self.path.parent, wait)

    def has_results(self) -> bool:
        return any(any(self.path.parent.glob(pattern)) for pattern in self.result_patterns)

    def read[T](self, schema: type[T]) -> T | None:
        """Return the document, validated against `schema`, or None if the file does not exist.

        Raises:
            InputError: The file is invalid, or the directory belongs to another command or request.
        """
        if not self.path.exists():
            return None
        document = read_json(self.path, self.version, partial(self._check_document, schema))
        return parse_document(schema, document, self.path)

    def _check_document(self, schema: type, document: dict[str, Any]) -> None:
        directory = self.path.parent
        if (command := document.get("command", self.command)) != self.command:
            raise InputError(
                f"this directory belongs to `fairseq-kg {command}`; choose another `out`", directory
            )
        parse_document(schema, document, self.path)
        if self.has_results():
            check_same_request(document.get(self.request_key, self.request), self.request, directory)

    def write(self, **state: Any) -> None:
        """Atomically replace the file with the request and `state`."""
        header = {"format": self.version} | ({"command": self.command} if self.command else {})
        write_json(self.path, {**header, self.request_key: self.request, **state})
