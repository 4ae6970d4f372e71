"""The ASGI application: its routes, and the steps that every request passes through."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fairseq_kg.server import libretranslate_api, monitoring_api, page_api
from fairseq_kg.server.deepl_api import account, glossaries, translation
from fairseq_kg.server.endpoints import Endpoint
from fairseq_kg.server.errors import create_error_response, to_http_error
from fairseq_kg.server.guards import (
    SECURITY_HEADERS,
    check_api_key,
    check_host,
    check_origin,
    get_header_key,
    pop_parameter_key,
)
from fairseq_kg.server.parameters import read_parameters, validate_parameters
from fairseq_kg.server.service import TranslationService

_API_MODULES = translation, libretranslate_api, glossaries, account, page_api, monitoring_api


def create_app(service: TranslationService) -> Starlette:
    @asynccontextmanager
    async def manage_lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        service.close()

    routes = [
        Route(endpoint.path, partial(_handle_request, service, endpoint), methods=endpoint.methods.split())
        for module in _API_MODULES
        for endpoint in module.ENDPOINTS
    ]
    return Starlette(
        routes=routes,
        exception_handlers={HTTPException: lambda _, error: create_error_response(to_http_error(error))},
        lifespan=manage_lifespan,
    )


async def _handle_request(service: TranslationService, endpoint: Endpoint, request: Request) -> Response:
    start_time = time.perf_counter()
    try:
        response = await _call_endpoint(service, endpoint, request)
    except Exception as error:
        response = create_error_response(to_http_error(error))
    response.headers.update(SECURITY_HEADERS)
    service.metrics.record_request(endpoint.path, response.status_code, time.perf_counter() - start_time)
    return response


async def _call_endpoint(service: TranslationService, endpoint: Endpoint, request: Request) -> Response:
    options = service.options
    if options.api_key is None:
        check_host(request)
    check_origin(request)
    expected_key = None if endpoint.is_public else options.api_key
    if (header_key := get_header_key(request)) is not None:
        check_api_key(header_key, expected_key)  # before the body is read
    max_bytes = options.max_file_bytes if endpoint.accepts_files else options.max_text_bytes
    values = await read_parameters(request, max_bytes)
    parameter_key = pop_parameter_key(values)
    if header_key is None:
        check_api_key(parameter_key, expected_key)
    parameters = validate_parameters(endpoint.schema, values, request)
    result = await _cancel_on_disconnect(request, endpoint.handler(service, parameters))
    return result if isinstance(result, Response) else JSONResponse(result)


async def _cancel_on_disconnect(request: Request, operation: Awaitable[Any]) -> Any:
    """Return the result of `operation`. Cancel it if the client disconnects, so that retries add no load."""

    async def wait_for_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    task, watcher = asyncio.ensure_future(operation), asyncio.create_task(wait_for_disconnect())
    try:
        await asyncio.wait((task, watcher), return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        watcher.cancel()
