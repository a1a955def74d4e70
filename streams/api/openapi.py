"""The API in OpenAPI. Routes read their own bodies, under limits, so FastAPI must be told what they hold."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter

from stallwatch.monitor.events import EVENT
from stallwatch.monitor.record import LabelRequest
from stallwatch.streams.control import Command, LiveSelection

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_COUNT = {"type": "integer"}
# By the names that the released specification gives them.
_MODELS: dict[str, type[BaseModel]] = {"Command": Command, "Selection": LiveSelection, "Verdict": LabelRequest}
_REFUSALS = {
    400: "The request is wrong.",
    401: "The token is missing, wrong, revoked, suspended or out of date.",
    403: "The token lacks the scope.",
    404: "There is no such thing.",
    408: "The body took too long to arrive.",
    409: "The session cannot be controlled, or belongs to another token.",
    413: "The body is past a limit.",
    415: "The body's encoding is not gzip.",
    422: "Some lines are wrong; the others were stored.",
    429: "Too much at once. Send it again after Retry-After.",
    503: "The journal or Kafka is away. Send it again after Retry-After.",
}


def takes(schema: str, *media_types: str) -> dict[str, Any]:
    """The `openapi_extra` of a route whose body has this schema."""
    content = {kind: {"schema": {"$ref": _SCHEMAS + schema}} for kind in ("application/json", *media_types)}
    return {"requestBody": {"required": True, "content": content}}


def specification(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(title="stallwatch", version=version("stallwatch"), routes=app.routes)
    spec["paths"] = {path: methods for path, methods in spec["paths"].items() if path.startswith("/v1/")}
    for path, methods in spec["paths"].items():
        for operation in methods.values():
            refusal = "OtlpStatus" if "OTLP" in operation.get("tags", ()) else "Refusal"
            content = {"application/json": {"schema": {"$ref": _SCHEMAS + refusal}}}
            operation["responses"] |= {
                str(status): {"description": meaning, "content": content} for status, meaning in _REFUSALS.items()
            }
            if path != "/v1/events":
                del operation["responses"]["422"]
    schemas = spec["components"]["schemas"] | _bodies()
    spec["components"] = {
        "schemas": {name: schema for name, schema in schemas.items() if not name.endswith("ValidationError")},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return spec | {"security": [{"token": []}]}


def _bodies() -> dict[str, Any]:
    adapters: dict[str, TypeAdapter[Any]] = {name: TypeAdapter(model) for name, model in _MODELS.items()}
    inputs = [(name, "validation", adapter) for name, adapter in (adapters | {"Event": EVENT}).items()]
    own, shared = TypeAdapter.json_schemas(inputs, ref_template=_SCHEMAS + "{model}")  # type: ignore[arg-type]
    definitions = shared["$defs"]
    for name, model in _MODELS.items():
        definitions[name] = definitions.pop(model.__name__) | {"title": name}
    command = definitions["Command"]
    selecting = {"properties": command["properties"] | {"select": {"$ref": _SCHEMAS + "Selection"}}}
    lines = {"type": "array", "items": _object(line=_COUNT, reason=_TEXT)}
    return {
        **dict(sorted(definitions.items())),
        "Event": own["Event", "validation"],
        "CommandForMany": command | selecting | {"title": "CommandForMany", "required": ["action", "select"]},
        "TaskOutcome": _object(outcome={"enum": ["pass", "fail"]}),
        "LogLines": _object(v={"const": 1}, source=_TEXT, written={"type": "number"}, bookmark=_TEXT)
        | {"description": "The first line. Each further one is a line of the log.", "required": ["v", "source"]},
        "SessionIds": _object(sessions={"type": "array", "items": _TEXT}, after=_TEXT) | {"required": ["sessions"]},
        "HookPayload": {"type": "object", "description": "The harness's own."},
        "OtlpRequest": {"type": "object", "description": "An export request, as the OTLP specification has it."},
        "OtlpStatus": _object(message=_TEXT),
        "Refusal": _object(detail=_TEXT, accepted=_COUNT, rejected=lines) | {"required": ["detail"]},
    }


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}
