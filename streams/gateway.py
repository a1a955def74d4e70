"""The HTTP API. It is the same in front of the embedded pipeline and in front of Kafka."""

import asyncio
import time
import uuid
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.intake import Intake, storable
from stallwatch.monitor.record import Record, SignalStatus, Verdict
from stallwatch.streams.backpressure import Backpressure
from stallwatch.streams.control import Command, Control, NoSuchSession, Selection, Uncontrollable
from stallwatch.streams.database import Unavailable
from stallwatch.streams.delivery import Delivery
from stallwatch.streams.ingest import ingest_routes, json_body
from stallwatch.streams.journal import Journal
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.refusals import CountRefusals
from stallwatch.streams.report_routes import report_routes
from stallwatch.streams.tokens import agent_token, matches

NO_SUCH_SESSION = "There is no such session."


def check_token(token: str, authorization: str, agents_too: bool = False) -> bool:
    """Whether it is the full token."""
    scheme, _, given = authorization.partition(" ")
    given = given.strip() if scheme.lower() == "bearer" else ""
    if matches(given, token):
        return True
    if not matches(given, agent_token(token)):
        cause = "The token is wrong." if given else "Send the token as `Authorization: Bearer TOKEN`."
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})
    if not agents_too:
        raise HTTPException(403, "An agent's token can only send events and fetch its signals.")
    return False


def add_api(
    app: FastAPI, token: str, intake: Intake, sink: Sink, journal: Journal, metrics: Metrics, lag: float
) -> None:
    """`lag` is how many seconds an acknowledged event may take to reach the journal."""

    async def anyone(request: Request, authorization: Annotated[str, Header()] = "") -> None:
        request.state.is_agent = not check_token(token, authorization, agents_too=True)

    async def people(authorization: Annotated[str, Header()] = "") -> None:
        check_token(token, authorization)

    incoming = ingest_routes(intake, sink, metrics, Delivery(journal.signals, sink))
    app.include_router(incoming, prefix="/v1", dependencies=[Depends(anyone)])
    app.include_router(_session_routes(intake, sink, journal, lag), prefix="/v1", dependencies=[Depends(people)])
    app.include_router(
        _control_routes(Control(intake, sink, journal, lag)), prefix="/v1", dependencies=[Depends(people)]
    )
    app.include_router(report_routes(journal.database), prefix="/v1", dependencies=[Depends(people)])
    for kind in (UserError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Backpressure)
    app.add_middleware(CountRefusals, metrics)


def _session_routes(intake: Intake, sink: Sink, journal: Journal, lag: float) -> APIRouter:
    routes = APIRouter()

    async def envelope(id: str) -> dict[str, Any]:
        """For a new event of a known session."""
        give_up = time.monotonic() + lag
        while (root := await asyncio.to_thread(journal.root_of, storable(id))) is None:
            if time.monotonic() >= give_up:
                raise HTTPException(404, NO_SUCH_SESSION)
            await asyncio.sleep(0.2)
        return {"v": 1, "id": uuid.uuid4().hex, "session": id, "root": root}

    @routes.get("/sessions")
    def list_sessions(limit: Annotated[int, Query(ge=1, le=1000)] = 100, cursor: str | None = None) -> dict[str, Any]:
        summaries, following = journal.summaries(limit, cursor)
        return {"sessions": summaries, "next": following}

    @routes.get("/sessions/{id:path}")
    def get_session(id: str) -> Record:
        if record := journal.record(storable(id)):
            return record
        raise HTTPException(404, NO_SUCH_SESSION)

    @routes.post("/sessions/{id:path}/outcome")
    async def post_outcome(id: str, request: Request) -> dict[str, Any]:
        outcome = (await json_body(request)).get("outcome")
        if outcome not in ("pass", "fail"):
            raise UserError("`outcome` must be pass or fail.")
        await sink([intake.admit(await envelope(id) | {"type": "outcome", "outcome": outcome}, datetime.now(UTC))])
        return {"outcome": outcome}

    @routes.post("/labels")
    async def post_label(request: Request) -> dict[str, Any]:
        try:
            verdict = Verdict.model_validate(await json_body(request))
        except ValidationError as error:
            raise UserError(f"The label is wrong: {first_cause(error)}.") from None
        draft = await envelope(verdict.session) | {"type": "label", **verdict.model_dump(exclude={"session"})}
        verdict.check_against(await asyncio.to_thread(journal.record, storable(verdict.session)))
        await sink([intake.admit(draft, datetime.now(UTC))])
        return {"label": verdict.label}

    return routes


def _control_routes(control: Control) -> APIRouter:
    routes = APIRouter()

    @routes.post("/sessions/{id:path}/control")
    async def post_control(id: str, request: Request) -> SignalStatus:
        return await control.send(id, Command.of(await json_body(request)))

    @routes.post("/control")
    async def post_control_for_many(request: Request) -> dict[str, Any]:
        fields = await json_body(request)
        if not isinstance(wanted := fields.pop("select", None), dict):
            raise UserError('Say which sessions with `select`; `"select": {}` means all that have not ended.')
        selection = Selection.of(wanted)
        return {"results": await control.send_to_all(selection, Command.of(fields))}

    return routes


async def _explain(_request: Request, error: Exception) -> Response:
    if isinstance(error, Unavailable):
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "2"})
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return JSONResponse({"detail": f"`{fault['loc'][-1]}` is wrong: {fault['msg'].lower()}."}, 400)
    status = 404 if isinstance(error, NoSuchSession) else 409 if isinstance(error, Uncontrollable) else 400
    return JSONResponse({"detail": storable(str(error))}, status)
