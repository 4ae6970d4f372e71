"""The declaration of an endpoint."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from fairseq_kg.server.parameters import Parameters, UnusedParameters
from fairseq_kg.server.service import TranslationService


class Endpoint(NamedTuple):
    methods: str  # separated by spaces
    path: str
    handler: Callable[[TranslationService, Any], Awaitable[Any]]  # returns a `Response` or a JSON value
    schema: type[Parameters] = UnusedParameters  # the type of the handler's second argument
    accepts_files: bool = False  # selects the larger size limit
    is_public: bool = False  # needs no API key
