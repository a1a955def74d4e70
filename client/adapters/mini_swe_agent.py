"""mini-swe-agent 2: `mini --agent-class stallwatch.client.adapters.mini_swe_agent.Agent`, or the mixin `Watched`.

The argument `stallwatch={"task": ...}`, which is `agent.stallwatch` in a config file, goes to `Session`. After a run,
`agent.session.outcome("pass")` records the verdict. The adapter obeys every signal. If the harness's log is watched
too, the run is still one session.
"""

from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from minisweagent import __version__  # type: ignore[import-not-found]
from minisweagent.agents.default import DefaultAgent  # type: ignore[import-not-found]
from minisweagent.agents.interactive import InteractiveAgent  # type: ignore[import-not-found]
from minisweagent.exceptions import InterruptAgentFlow  # type: ignore[import-not-found]

from stallwatch.client.sdk import Session, Signal, Status, Step
from stallwatch.client.sdk.emitter import harmless
from stallwatch.client.usage import exclusive_tokens

Json = dict[str, Any]

NOT_EXECUTED = "action was not executed"
SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class Watched(DefaultAgent):  # type: ignore[misc]
    """Put it first among your agent's bases. `stallwatch` holds arguments for `Session`; each run is a session."""

    def __init__(self, *args: Any, stallwatch: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._session_arguments = stallwatch or {}

    @property
    def session(self) -> Session:
        """That of the latest run, as for `agent.session.outcome("pass")`."""
        return self._reporter.session

    def add_messages(self, *messages: Json) -> Any:
        if messages and not self.messages:
            self.__dict__.pop("_reporter", None)  # a new run begins
        for message in messages:
            with harmless("report a message of mini-swe-agent"):
                self._reporter.report(message)
        return super().add_messages(*messages)

    def query(self) -> Any:
        if signal := _unless_stop(self.session.signal()):
            self.add_messages(self.model.format_message(role="user", content=signal.text))
        return super().query()

    def execute_actions(self, message: Json) -> Any:
        environment: Any = self.env  # type: ignore[has-type]
        self.env = _Guarded(environment, self._reporter.open_steps())
        try:
            return super().execute_actions(message)
        finally:
            self.env = environment

    def serialize(self, *extra_dicts: Json) -> Any:
        """The trajectory names the session, so that reading it makes no second one."""
        return super().serialize({"info": {"session_id": self.session.id}}, *extra_dicts)

    @cached_property
    def _reporter(self) -> "_Reporter":
        model, cwd = getattr(self.model.config, "model_name", None), getattr(self.env.config, "cwd", None) or "."
        session = Session(**{"harness": "mini-swe-agent", "model": model, "cwd": cwd, **self._session_arguments})
        session.emit("session", harness_version=__version__)
        return _Reporter(session)


class Agent(Watched, InteractiveAgent):  # type: ignore[misc]
    """The agent that `mini` runs by default, watched."""


class _Guarded:
    """An environment that asks before each action. Every kind of agent runs its actions through that."""

    def __init__(self, environment: Any, steps: list[Step]) -> None:
        self._environment = environment
        self._steps = iter(steps)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._environment, name)

    def execute(self, *args: Any, **kwargs: Any) -> Any:
        if (step := next(self._steps, None)) and (denial := _unless_stop(step.signal())):
            return {"output": denial.text, "returncode": 1, "exception_info": ""}
        return self._environment.execute(*args, **kwargs)


def _unless_stop(signal: Signal | None) -> Signal | None:
    if signal and signal.action == "stop":
        extra = {"exit_status": "StoppedByStallwatch", "submission": ""}
        raise InterruptAgentFlow({"role": "exit", "content": signal.text, "extra": extra})
    return signal


class _Reporter:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._open: deque[tuple[str, Step]] = deque()

    def open_steps(self) -> list[Step]:
        return [step for _, step in self._open]

    def report(self, message: Json) -> None:
        extra, said = message.get("extra") or {}, _text(message)
        if "actions" in extra:
            reply = self._reply(extra.get("response", message), extra, said, message.get("role") == "user")
            for action in extra["actions"]:
                command, call_id = action["command"], action.get("tool_call_id")
                step = self.session.step("bash", {"command": command}, call_id=call_id, reply=reply)
                self._open.append((command, step))
        elif "raw_output" in extra:
            if self._open and extra.get("exception_info") != NOT_EXECUTED:  # the next message tells why it was not
                _answer(self._open.popleft()[1], extra)
        elif message.get("role") == "exit":
            self._close("cancelled", extra.get("submission") if extra.get("exit_status") == "Submitted" else None)
            self.session.end(extra.get("exit_status"), detail=extra.get("exception_str"))
        elif message.get("role") == "system":
            self.session.emit("rule", name="system prompt", text=said)
        elif extra.get("interrupt_type") == "FormatError":
            self._reply(extra.get("response"), extra, extra.get("model_response"))
            self.session.message("harness", said)
        else:
            self._close("declined" if extra.get("interrupt_type") == "UserRejection" else "cancelled")
            if extra.get("interrupt_type") == "UserInterruption":
                self.session.emit("interruption")
            is_typed = str(extra.get("interrupt_type")).startswith("User")
            self.session.message("user", said, author="person" if is_typed else None)

    def _reply(self, response: object, extra: Json, said: str | None, by_person: bool = False) -> str | None:
        """Reports a reply's words and tokens, and gives its id."""
        response = response if isinstance(response, dict) else {}
        reply, usage = response.get("id"), response.get("usage") or {}
        if said := said or _text(((response.get("choices") or [{}])[0]).get("message") or response):
            self.session.message("user" if by_person else "agent", said, reply=reply)
        if (prompt := usage.get("prompt_tokens", usage.get("input_tokens"))) is not None:
            details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
            output = usage.get("completion_tokens", usage.get("output_tokens"))
            written = details.get("cache_write_tokens") or details.get("cache_creation_tokens")
            written = written or usage.get("cache_creation_input_tokens")
            tokens = exclusive_tokens(prompt, output, details.get("cached_tokens"), written)
            cost = extra.get("cost") or None
            tier = response.get("service_tier")
            self.session.usage(model=response.get("model"), **tokens, cost_usd=cost, reply=reply, tier=tier)
        return reply

    def _close(self, status: Status, submission: str | None = None) -> None:
        while self._open:
            command, step = self._open.popleft()
            if submission is not None and SUBMIT in command:
                step.result(submission)
            else:
                step.result(status=status)


def _answer(step: Step, extra: Json) -> None:
    if failure := extra.get("exception_info"):
        step.result("\n".join(filter(None, [extra["raw_output"], failure])), status="error")
    else:
        step.result(extra["raw_output"], exit_code=extra["returncode"])


def _text(content: object) -> str:
    """The words of a message of the chat API or the responses API."""
    if isinstance(content, dict):
        return _text(content.get("content") or content.get("text") or content.get("output"))
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    return content if isinstance(content, str) else ""
