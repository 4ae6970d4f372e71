"""The mapping from exceptions to responses: 4xx for the client's errors, and 5xx for the server's."""

import logging
import traceback

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from kge.errors import InputError, KGError

_CLIENT_CLOSED_REQUEST = 499  # as in nginx; it appears only in the metrics

log = logging.getLogger(__name__)


class StorageError(KGError):
    """The data directory cannot be read or written. The message contains no request data."""


def create_overload_error(message: str) -> HTTPException:
    return HTTPException(429, f"{message}; try again later", {"Retry-After": "5"})


def to_http_error(error: Exception) -> HTTPException:
    """Return the status and the message for the client, and log `error` if it is the server's."""
    match error:
        case HTTPException():
            return error
        case InputError():
            return HTTPException(400, str(error))
        case ClientDisconnect():
            return HTTPException(_CLIENT_CLOSED_REQUEST, "the client disconnected")
        case StorageError():
            log.error("%s", error)
            return HTTPException(500, "the glossary storage failed; see the server's log")
    # The exception's message is omitted, because it may quote the client's text.
    log.error("%s in a request:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return HTTPException(500, "internal error; see the server's log")


def create_error_response(error: HTTPException) -> JSONResponse:
    """DeepL's clients read the key "message", and LibreTranslate's read "error"."""
    return JSONResponse({"message": error.detail, "error": error.detail}, error.status_code, error.headers)
