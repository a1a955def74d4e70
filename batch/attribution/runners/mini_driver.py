"""Runs in mini-swe-agent's own Python, which need not have stallwatch: one replay for each line of JSON."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jinja2.sandbox
import litellm  # type: ignore[import-not-found]
from minisweagent.agents.default import DefaultAgent  # type: ignore[import-not-found]
from minisweagent.environments.local import LocalEnvironment  # type: ignore[import-not-found]
from minisweagent.exceptions import Submitted  # type: ignore[import-not-found]
from minisweagent.models import get_model  # type: ignore[import-not-found]

Json = dict[str, Any]


class Sandboxed(LocalEnvironment):  # type: ignore[misc]
    """The agent's environment, whose commands run in our sandbox."""

    def __init__(self, job: Json) -> None:
        super().__init__(timeout=job["environment"].get("timeout", 30))
        variables = [f"{name}={value}" for name, value in job["environment"].get("env", {}).items()]
        self._shell = [*job["inside"], "env", *variables, *job["shell"]]
        self.steps: list[tuple[str, str]] = []

    def execute(self, action: Json, *_: Any, **__: Any) -> Json:
        command = action["command"]
        wrapped = "exec " + shlex.join([*self._shell, command])
        try:
            result: Json = super().execute({"command": wrapped})
        except Submitted as end:
            self.steps.append((command, end.messages[0]["extra"]["submission"]))
            raise
        # A timeout's message quotes the command.
        result["exception_info"] = result["exception_info"].replace(wrapped, command)
        self.steps.append((command, "\n".join(filter(None, [result["output"], result["exception_info"]]))))
        return result | {"extra": {}}

    def get_template_vars(self, **_: Any) -> Json:
        return {}  # the parent class would hand the log's templates all of the user's variables


class Resumed(DefaultAgent):  # type: ignore[misc]
    """An agent that goes on from the logged messages of a session."""

    def __init__(self, job: Json, environment: Sandboxed) -> None:
        kind = "litellm_textbased" if job["in_text"] else "litellm"
        settings = job["model"] | {"model_class": kind, "model_kwargs": job["sampling"] | job["access"]}
        super().__init__(
            get_model(config=settings), environment, system_template="", instance_template="", **job["agent"]
        )
        extras = [message.get("extra") or {} for message in job["messages"]]
        self.n_calls = sum(bool(extra) and "raw_output" not in extra for extra in extras)
        self.cost = sum(extra.get("cost") or 0 for extra in extras)
        self._job = job
        self._has_begun = False

    def query(self) -> Any:
        if not self._has_begun:
            self._has_begun, self.messages = True, self._job["messages"]
            if self._job["forced"] is not None:
                self.n_calls += 1
                return self.add_messages(_reply(self._job["forced"], self._job["in_text"]))[0]
        if self._job["model"]["model_name"].startswith("openai/"):
            self.model.config.model_kwargs["seed"] = (self._job["seed"] + self.n_calls) % 2**31
        return super().query()


def metered(complete: Callable[..., Any], tell: Callable[[Json], Json]) -> Callable[..., Any]:
    """`complete`, with a word to stallwatch before and after each request. It may lower the limit of the reply."""

    def completion(**request: Any) -> Any:
        size = len(json.dumps([request["messages"], request.get("tools")], ensure_ascii=False).encode(errors="replace"))
        limit_name = "max_tokens" if request.get("max_tokens") else "max_completion_tokens"
        leave = tell({"asking": {"size": size, "limit": request.get(limit_name)}})
        if leave["limit"]:
            request[limit_name] = leave["limit"]
        try:
            response = complete(**request)
        except litellm.Timeout:
            raise  # the server may have done the work, so it stays billed
        except Exception as error:
            tell({"refused": {"status": getattr(error, "status_code", None) or 500, "body": _body(error)}})
            raise
        reply = response.model_dump(mode="json")
        answered = {
            "usage": reply.get("usage") or {},
            "size": len(json.dumps(reply["choices"])),
            "is_cut_off": any(choice["finish_reason"] == "length" for choice in reply["choices"]),
        }
        tell({"answered": answered})
        return response

    return completion


def _body(error: BaseException) -> Any:
    """litellm rewords an error and drops its code, but the one that it was raised from has the server's answer."""
    body: Any = str(error)
    cause: BaseException | None = error
    while cause:
        with suppress(AttributeError, ValueError, RuntimeError):
            body = cause.response.json()  # type: ignore[attr-defined]
        cause = cause.__cause__ or cause.__context__
    return body


def _reply(command: str, in_text: bool) -> Json:
    if in_text:
        text = f"```mswea_bash_command\n{command}\n```"
        return {"role": "assistant", "content": text, "extra": {"actions": [{"command": command}]}}
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    calls = [{"id": "call_forced", "type": "function", "function": function}]
    actions = [{"command": command, "tool_call_id": "call_forced"}]
    return {"role": "assistant", "content": None, "tool_calls": calls, "extra": {"actions": actions}}


def replay(job: Json) -> Json:
    environment, restored, submitted = Sandboxed(job), list[Any](), False
    for command in job["restore"]:
        try:
            submitted = False
            if command is not None:
                environment.execute({"command": command})
        except Submitted:
            submitted = True
        restored.append(None if command is None else environment.steps.pop()[1])
    agent = Resumed(job, environment)
    try:
        submission = restored[-1] if submitted else agent.run()["submission"]
    except Exception as error:  # noqa: BLE001 (litellm's errors have no common base)
        return {"failure": f"{type(error).__name__}: {error}"}
    said = [m["content"] for m in agent.messages or job["messages"] if m["role"] == "assistant"]
    last_words = "\n".join(text for text in (*said[-1:], submission) if isinstance(text, str))
    return {"restored": restored, "steps": environment.steps, "last_words": last_words}


def main() -> None:
    jinja2.Template.environment_class = jinja2.sandbox.SandboxedEnvironment  # the templates come from the log
    # Libraries print, and a command could read: neither may touch the lines of the protocol.
    with open(os.dup(0), "rb") as jobs, open(os.dup(1), "w") as answers:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(sys.stderr.fileno(), 1)

        def tell(news: Json) -> Json:
            print(json.dumps(news), file=answers, flush=True)
            return dict(json.loads(jobs.readline()))

        litellm.completion = metered(litellm.completion, tell)
        for line in jobs:
            print(json.dumps(replay(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
