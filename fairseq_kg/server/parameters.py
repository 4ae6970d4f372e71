"""The parameters of a request, from its path, its query string, and a JSON, form or multipart body."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl

from pydantic import BaseModel, BeforeValidator, ConfigDict, InstanceOf, ValidationError, model_validator
from pydantic_core import PydanticKnownError, from_json
from python_multipart.exceptions import FormParserError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from kge.errors import InputError

_ITEM_FIELD = re.compile(r"(?P<list>\w+)\[(?P<index>\d+)\]\.(?P<field>\w+)")


class Upload(NamedTuple):
    name: str
    data: bytes


def _wrap_string(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _split_commas(value: Any) -> Any:
    items = _wrap_string(value)
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        return value
    return [name for item in items for part in item.split(",") if (name := part.strip())]


def _require_disabled(value: Any) -> bool:
    if str(value).lower() not in ("false", "0"):
        raise PydanticKnownError("extra_forbidden")
    return False


UploadedFile = InstanceOf[Upload]
UnsupportedOption = Annotated[bool, BeforeValidator(_require_disabled)]  # accepts only false and 0
StringList = Annotated[list[str], BeforeValidator(_wrap_string)]
CommaSeparatedList = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]


class Parameters(BaseModel):
    """The base class of the schemas. A parameter that a schema does not declare is refused."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _remove_unset_values(cls, values: Any) -> Any:
        """Many clients send each option that the user did not set as null or as an empty value."""
        if not isinstance(values, dict):
            return values
        required_names = {name for name, field in cls.model_fields.items() if field.is_required()}
        return {
            name: value
            for name, value in values.items()
            if name in required_names or value not in (None, "", [], {})
        }


class UnusedParameters(Parameters):
    """For an endpoint that has no options, whose URL may have a query string to bypass a cache."""

    model_config = ConfigDict(extra="ignore")


class ParametersWithBaseUrl(Parameters):
    base_url: str  # the server's URL as the client sees it, which the client cannot override


async def read_parameters(request: Request, max_bytes: int) -> dict[str, Any]:
    """Return the parameters by name. A repeated one is a list. No more than `max_bytes` are read."""
    request = _limit_body_size(request, max_bytes)
    items: list[tuple[str, Any]] = _parse_query(request.scope["query_string"])
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "multipart/form-data":
        items += await _read_multipart_form(request, max_bytes)
    elif body := await request.body():
        # `curl -d` labels any body as a form, but no form starts with a brace.
        if media_type == "application/json" or body.startswith(b"{"):
            return _group_values(items) | _parse_json_object(body) | request.path_params
        if media_type != "application/x-www-form-urlencoded":
            raise HTTPException(415, "the Content-Type must be application/json or that of a form")
        items += _parse_query(body)
    return _group_values(items) | request.path_params


def validate_parameters[T: Parameters](schema: type[T], values: dict[str, Any], request: Request) -> T:
    if issubclass(schema, ParametersWithBaseUrl):
        values = values | {"base_url": str(request.base_url)}
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        details = error.errors()[0]
        name = ".".join(map(str, details["loc"]))
        reasons = {"missing": "is required", "extra_forbidden": "is not supported by this server"}
        reason = reasons.get(details["type"], f"is invalid: {details['msg'].removeprefix('Value error, ')}")
        raise InputError(f"the parameter {name!r} {reason}") from None


def _limit_body_size(request: Request, max_bytes: int) -> Request:
    error = HTTPException(413, f"the request exceeds the limit of {max_bytes:,} bytes")
    byte_count = len(request.scope["query_string"])
    if byte_count + int(request.headers.get("content-length", 0)) > max_bytes:
        raise error

    async def receive_message() -> Message:
        nonlocal byte_count
        message = await request.receive()
        byte_count += len(message.get("body", b""))
        if byte_count > max_bytes:  # a chunked body has no Content-Length
            raise error
        return message

    return Request(request.scope, receive_message)


def _parse_query(data: bytes) -> list[tuple[str, Any]]:
    """Starlette's parser would decode unescaped UTF-8, which `curl -d` sends, as Latin-1."""
    try:
        return parse_qsl(data.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("the parameters must be encoded in UTF-8") from None


def _parse_json_object(body: bytes) -> dict[str, Any]:
    try:
        document = from_json(body)
    except ValueError as error:
        raise InputError(f"the body is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise InputError("the body must be a JSON object")
    return document


async def _read_multipart_form(request: Request, max_bytes: int) -> list[tuple[str, Any]]:
    try:
        async with request.form(max_files=1, max_part_size=max_bytes) as form:
            return [
                (name, value if isinstance(value, str) else Upload(value.filename or "", await value.read()))
                for name, value in form.multi_items()
            ]
    except FormParserError:
        raise InputError("the body is not valid multipart/form-data") from None


def _group_values(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name such as "dictionaries[0].entries", which DeepL's Node client sends, is a list item's field."""
    groups: dict[str, list[Any]] = {}
    for name, value in items:
        groups.setdefault(name, []).append(value)
    parameters: dict[str, Any] = {}
    lists: dict[str, dict[str, dict[str, Any]]] = {}
    for name, values in groups.items():
        value = values if len(values) > 1 else values[0]
        if (match := _ITEM_FIELD.fullmatch(name)) and match["list"] not in groups:
            lists.setdefault(match["list"], {}).setdefault(match["index"], {})[match["field"]] = value
        else:
            parameters[name] = value
    return parameters | {name: list(list_items.values()) for name, list_items in lists.items()}
