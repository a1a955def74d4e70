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
            "stallwatch reads OpenTelemetry's GenAI conventions, with `gen_ai.operation.name`"
        )


_UNREAD = (
    _Convention("OpenInference", ("openinference.",)),
    _Convention("OpenLLMetry", ("traceloop.",)),
    _Convention("LiteLLM", ("litellm",)),
    _Convention("LangSmith", ("langsmith.",)),
    _Convention("Langfuse", ("langfuse.observation.",)),
    _Convention("MLflow", ("mlflow.spanType",)),
    _Convention("the Vercel AI SDK", ("ai.operationId",)),
    _Convention("Qwen Code", ("qwen-code", "qwen_code.")),
    _Convention("Cline", ("cline.",)),
    _Convention("OpenLLMetry", ("llm.request.type", "gen_ai.prompt.0.", "gen_ai.completion.0.")),  # others copy these
)
_OTHER = _Convention("another convention for models", ("gen_ai.system", "gen_ai.request.", "gen_ai.usage.", "llm."))
CAUSES = frozenset(f"{convention.cause}." for convention in (*_UNREAD, _OTHER))
"""The sentences that a sender may be told. None holds any of its text."""


def why_unread(record: TelemetryRecord) -> str | None:
    """For a record that no harness's dialect fits. None for the GenAI conventions, and for ordinary telemetry."""
    if "gen_ai.operation.name" in record.attributes or record.name.startswith("gen_ai."):
        return None
    names = (f"{record.scope}.", record.name, *record.attributes)
    fitting = (known for known in (*_UNREAD, _OTHER) if any(name.startswith(known.marks) for name in names))
    return next((known.cause for known in fitting), None)
