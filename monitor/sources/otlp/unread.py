"""Telemetry about agents that stallwatch knows and does not read. Its records are rejected by name."""

from typing import NamedTuple

from stallwatch.monitor.sources.otlp.wire import TelemetryRecord


class _Convention(NamedTuple):
    name: str
    marks: tuple[str, ...]
    """How a record's scope or name begins, or one of its attributes' names."""

    @property
    def cause(self) -> str:
        return (
            f"Telemetry of {self.name} is not read, so its steps are missing. "
            "stallwatch reads LiteLLM, OpenInference, OpenLLMetry and OpenTelemetry's GenAI conventions"
        )


_UNREAD = (
    _Convention("LangSmith", ("langsmith.",)),
    _Convention("Langfuse", ("langfuse.observation.",)),
    _Convention("MLflow", ("mlflow.spanType",)),
    _Convention("the Vercel AI SDK", ("ai.operationId",)),
    _Convention("Qwen Code", ("qwen-code", "qwen_code.")),
    _Convention("Cline", ("cline.",)),
)
_OTHER = _Convention("another convention for models", ("gen_ai.system", "gen_ai.request.", "gen_ai.usage.", "llm."))
NO_MESSAGES = (
    "A model request's span has neither the conversation so far nor a session's id. Switch on the capture of "
    "content; for LiteLLM, set LITELLM_OTEL_V2=true and OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
)
CAUSES = frozenset(f"{cause}." for cause in (NO_MESSAGES, *(known.cause for known in (*_UNREAD, _OTHER))))
"""The sentences that a sender may be told. None holds any of its text."""


def why_unread(record: TelemetryRecord) -> str | None:
    """For a record that nothing reads. None for ordinary telemetry."""
    names = (f"{record.scope}.", record.name, *record.attributes)
    fitting = (known for known in (*_UNREAD, _OTHER) if any(name.startswith(known.marks) for name in names))
    return next((known.cause for known in fitting), None)
