"""The health and metrics endpoints."""

from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.responses import Response

from fairseq_kg.server.endpoints import Endpoint
from fairseq_kg.server.parameters import Parameters
from fairseq_kg.server.service import TranslationService


async def get_health(service: TranslationService, _: Parameters) -> Any:
    return {"status": "ok"}


async def get_metrics(service: TranslationService, _: Parameters) -> Response:
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


ENDPOINTS = Endpoint("GET", "/health", get_health, is_public=True), Endpoint("GET", "/metrics", get_metrics)
