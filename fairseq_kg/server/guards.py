"""Authentication, and protection against requests that another website makes through a user's browser."""

import hmac
import re
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from fairseq_kg.server.options import is_loopback_host

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_KEY_SCHEMES = "deepl-auth-key", "bearer"
_KEY_PARAMETERS = "auth_key", "api_key"


def check_host(request: Request) -> None:
    """Prevent DNS rebinding, in which a website makes its own name resolve to a loopback address."""
    host = re.sub(r":\d+\Z", "", request.headers.get("host", "")).strip("[]")
    if not is_loopback_host(host):
        raise HTTPException(403, "the Host header must be localhost, unless the server has an API key")


def check_origin(request: Request) -> None:
    """Refuse a request that a browser sends for another origin, except for a link to the page."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_allowed = site in ("same-origin", "none")  # "none" is the address bar or an extension
    else:  # an old browser, a plain HTTP connection to another machine, or a program
        origin = headers.get("origin") or headers.get("referer")
        is_allowed = origin is None or origin.split("/")[2:3] == [headers.get("host")]
    if not is_allowed and (request.method, request.scope["path"]) != ("GET", "/"):
        raise HTTPException(403, "requests from other websites are not allowed")


def get_header_key(request: Request) -> str | None:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    return credentials.strip() if scheme.lower() in _KEY_SCHEMES else None


def pop_parameter_key(parameters: dict[str, Any]) -> str:
    """Return the API key in `parameters`, or "", and remove it."""
    keys = [parameters.pop(name, None) for name in _KEY_PARAMETERS]
    return next((key for key in keys if key and isinstance(key, str)), "")


def check_api_key(api_key: str, expected_key: str | None) -> None:
    if expected_key is not None and not hmac.compare_digest(api_key.encode(), expected_key.encode()):
        raise HTTPException(403, "the API key is invalid" if api_key else "an API key is required")
