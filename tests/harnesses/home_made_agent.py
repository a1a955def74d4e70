"""An agent such as a user writes in an afternoon, on the providers' own clients. It has no stallwatch code.

    python home_made_agent.py URL KEY [--instrument NAME]…

Each line of its input is a task, as JSON with `api`, `model`, `prompt` and the options of `Agent`.
It prints a line when it has done the task and exported its spans.
"""

import argparse
import json
import subprocess
import sys
from contextlib import nullcontext
from importlib import import_module

import anthropic
import openai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

SYSTEM = "You mend builds."
BASH = {"name": "bash", "description": "Runs a command."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
INSTRUMENTATIONS = {"openinference": "openinference.instrumentation", "openllmetry": "opentelemetry.instrumentation"}


def bash(arguments):
    done = subprocess.run(arguments["command"], shell=True, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr, done.returncode != 0


class Agent:
    """Asks the model until it calls no more tools. `chained` leaves the history to the responses API."""

    def __init__(self, clients, model, stream=False, chained=False, **extras):
        self._openai, self._anthropic = clients
        self._request = {"model": model, **extras}
        self._stream = stream
        self._chained = chained

    def chat(self, prompt):
        history = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
        tools = [{"type": "function", "function": BASH | {"parameters": SCHEMA}}]
        while True:
            request = self._request | {"messages": history, "tools": tools}
            if self._stream:
                with self._openai.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                    reply = stream.get_final_completion().choices[0].message
            else:
                reply = self._openai.chat.completions.create(**request).choices[0].message
            if not reply.tool_calls:
                return
            calls = [
                call.model_dump(include={"id": True, "type": True, "function": {"name", "arguments"}})
                for call in reply.tool_calls
            ]
            history.append({"role": "assistant", "content": reply.content, "tool_calls": calls})
            for call in reply.tool_calls:
                output, _ = bash(json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": output})

    def responses(self, prompt):
        history = [{"role": "user", "content": prompt}]
        request = self._request | {
            "instructions": SYSTEM,
            "tools": [{"type": "function", **BASH, "parameters": SCHEMA}],
        }
        while True:
            reply = self._openai.responses.create(**request, input=history, stream=self._stream)
            if self._stream:
                [reply] = [event.response for event in reply if event.type == "response.completed"]
            calls = [item for item in reply.output if item.type == "function_call"]
            if not calls:
                return
            if self._chained:
                request["previous_response_id"] = reply.id
                history = []
            else:
                history = history + [call.model_dump(exclude_none=True) for call in calls]
            for call in calls:
                output, _ = bash(json.loads(call.arguments))
                history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})

    def messages(self, prompt):
        history = [{"role": "user", "content": prompt}]
        request = self._request | {"system": SYSTEM, "max_tokens": 1000, "tools": [BASH | {"input_schema": SCHEMA}]}
        while True:
            if self._stream:
                with self._anthropic.messages.stream(**request, messages=history) as stream:
                    reply = stream.get_final_message()
            else:
                reply = self._anthropic.messages.create(**request, messages=history)
            results = []
            for call in (block for block in reply.content if block.type == "tool_use"):
                output, failed = bash(call.input)
                results.append({"type": "tool_result", "tool_use_id": call.id, "content": output, "is_error": failed})
            if not results:
                return
            history = [*history, {"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("url")
    parser.add_argument("key")
    parser.add_argument("--instrument", action="append", choices=INSTRUMENTATIONS, default=[])
    options = parser.parse_args()
    provider = TracerProvider()
    trace.set_tracer_provider(provider)
    if options.instrument:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    for name in options.instrument:
        import_module(f"{INSTRUMENTATIONS[name]}.openai").OpenAIInstrumentor().instrument()
        import_module(f"{INSTRUMENTATIONS[name]}.anthropic").AnthropicInstrumentor().instrument()
    clients = (
        openai.OpenAI(base_url=f"{options.url}/v1", api_key=options.key),
        anthropic.Anthropic(base_url=options.url, api_key=options.key),
    )
    for line in sys.stdin:
        task = json.loads(line)
        api, prompt = task.pop("api"), task.pop("prompt")
        with provider.get_tracer("agent").start_as_current_span("task") if task.pop("traced", False) else nullcontext():
            getattr(Agent(clients, **task), api)(prompt)
        provider.force_flush()
        print("done", flush=True)


if __name__ == "__main__":
    main()
