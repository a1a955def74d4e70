"""What the buttons do. Each form leads back to the page that it was on."""

import asyncio
import uuid
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from stallwatch.dashboards.console.access import form, go_back
from stallwatch.dashboards.console.pages import record_of
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.record import LabelRequest
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.control import Command, Control
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.store.journal import Journal


def add_actions(routes: APIRouter, intake: Intake, sink: Sink, journal: Journal, control: Control) -> None:
    @routes.post("/label")
    async def label(request: Request, session: str, back: str = "/") -> Response:
        try:
            given = LabelRequest.model_validate({**await form(request), "session": session}, strict=False)
        except ValidationError as error:
            raise UserError(f"The label is wrong: {first_cause(error)}.") from None
        record = await asyncio.to_thread(record_of, journal, session)
        given.check_against(record, DEFECTS)
        root = await asyncio.to_thread(journal.root_of, record.session)
        draft = {"v": 1, "id": uuid.uuid4().hex, "type": "label", "root": root, **given.model_dump()}
        draft["by"] = request.state.holder.name or "console"
        await sink([intake.admit(draft, datetime.now(UTC))])
        return Response(status_code=204) if request.headers.get("prefer") == "return=minimal" else go_back(back)

    @routes.post("/control")
    async def steer(request: Request, session: str, back: str = "/") -> Response:
        fields = await form(request)
        text = fields.get("text", "").replace("\r\n", "\n") or None
        by = request.state.holder.name or "console"
        await control.send(session, Command.of({"action": fields.get("action"), "text": text, "by": by}))
        return go_back(back)
