"""The answer that an OTLP exporter expects."""

from typing import Literal

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from stallwatch.monitor.sources.intake import storable


def otlp_reply(signal: Literal["logs", "traces"], faults: list[str], protobuf: bool) -> bytes:
    """Bad records make a partial success, which an exporter logs and does not send again."""
    reply: Message
    cause = storable(faults[0]) if faults else ""
    if signal == "logs":
        records = logs.ExportLogsPartialSuccess(rejected_log_records=len(faults), error_message=cause)
        reply = logs.ExportLogsServiceResponse(partial_success=records if faults else None)
    else:
        spans = traces.ExportTracePartialSuccess(rejected_spans=len(faults), error_message=cause)
        reply = traces.ExportTraceServiceResponse(partial_success=spans if faults else None)
    return _encoded(reply, protobuf)


def otlp_refusal(cause: str, protobuf: bool) -> bytes:
    """OTLP asks for a google.rpc.Status. A span's has its `message` under the same number, and needs no package."""
    return _encoded(Status(message=storable(cause)), protobuf)


def cause_in(refusal: bytes) -> str:
    """What `otlp_refusal` has put into protobuf. Any other body is taken as text."""
    try:
        return Status.FromString(refusal).message
    except DecodeError:
        return refusal.decode(errors="replace")


def _encoded(reply: Message, protobuf: bool) -> bytes:
    return bytes(reply.SerializeToString() if protobuf else MessageToJson(reply).encode())
