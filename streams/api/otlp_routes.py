"""The routes of OTLP over HTTP. Calls over gRPC come to them too (grpc.py)."""

import asyncio
from collections.abc import Mapping
from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.api.bodies import body
from stallwatch.streams.api.linking import Linking
from stallwatch.streams.api.openapi import takes
from stallwatch.streams.api.reception import Reception
from stallwatch.streams.api.unread_telemetry import UnreadTelemetry
from stallwatch.streams.store.database import Database

PROTOBUF = "application/x-protobuf"
OTLP_PATHS = ("/v1/logs", "/v1/traces", "/v1/metrics")
_OTLP: dict[str, Any] = {"tags": ["OTLP"], "openapi_extra": takes("OtlpRequest")}


def otlp_routes(intake: Intake, reception: Reception, database: Database) -> APIRouter:
    routes = APIRouter()
    unread = UnreadTelemetry()
    linking = Linking(database)

    async def post_otlp(signal: Literal["logs", "traces"], request: Request) -> Response:
        from stallwatch.monitor.sources.otlp import Translation
        from stallwatch.streams.api.otlp_reply import otlp_reply

        protobuf = is_protobuf(request)
        token = request.state.holder.name or ""
        translation = await asyncio.to_thread(Translation, signal, await body(request), protobuf)
        drafts = await linking.drafts_of(translation, token)
        _, faults = await reception.take(request, enumerate(drafts), intake.admit)
        linking.on_stored(translation, token)
        reception.metrics.rejected.inc(len(translation.faults))
        unread.report(translation.faults)
        return otlp_response(otlp_reply(signal, [*translation.faults, *faults.values()], protobuf), request)

    @routes.post("/logs", **_OTLP)
    async def post_logs(request: Request) -> Response:
        return await post_otlp("logs", request)

    @routes.post("/traces", **_OTLP)
    async def post_traces(request: Request) -> Response:
        return await post_otlp("traces", request)

    @routes.post("/metrics", **_OTLP)
    async def drop_metrics(request: Request) -> Response:
        """Exporters send these too, and would complain of a 404. They tell nothing that logs and traces do not."""
        return otlp_response(b"" if is_protobuf(request) else b"{}", request)

    return routes


def is_protobuf(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(PROTOBUF)


def otlp_response(
    content: bytes, request: Request, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(content, status, headers, PROTOBUF if is_protobuf(request) else "application/json")
