"""Whatever comes in is read or refused in a sentence, and what is read goes through the whole engine."""

import gzip
import json
from collections import Counter
from contextlib import suppress

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.record import Record
from stallwatch.monitor.session import Session
from stallwatch.monitor.sources.hooks import hook_events
from stallwatch.monitor.sources.otlp import otlp_events
from stallwatch.monitor.sources.readers.log import NotALog
from stallwatch.monitor.sources.readers.unread import Unread
from stallwatch.monitor.sources.registry import HOOKS
from tests.fuzz.mutation import damaged, mutated, slots, words
from tests.fuzz.seeds import HOOK_PAYLOADS, LOGS, OTLP_REQUESTS, records_in, written
from tests.support.engine import INTAKE, NOW, read, records_of

EVERY_RULE = EngineConfig(integrity="evaluation")

HARNESSES = "monitor/sources/harnesses"
HOOK_SOURCES = ("monitor/sources/hooks.py", f"{HARNESSES}/*/hooks.py")


def survives(events):
    sessions = {}
    for event in events:
        # A worker must take what a gateway has let through.
        assert INTAKE.parse(event.encode().encode(), NOW).encode() == event.encode()
        if event.session not in sessions:
            sessions[event.session] = Session(event.session, EVERY_RULE)
        for _, error in sessions[event.session].apply(event).faults:
            raise error
    for record in records_of(events):
        Record.model_validate_json(record.model_dump_json())
    return bool(events)


def read_log(log):
    with suppress(NotALog, Unread):
        return survives(read(log)[0])


def admitted(drafts):
    events = []
    for draft in drafts:
        with suppress(UserError):
            events.append(INTAKE.admit(draft, NOW))
    return events


def read_hook(case):
    with suppress(UserError):
        return survives(admitted(hook_events(*case, NOW, "delivery")))


def read_otlp(case):
    with suppress(UserError):
        return survives(admitted(otlp_events(*case)[0]))


def fuzz(reader, cases):
    """Names one case of each fault. Some cases must give events, or nothing behind the first check was tried."""
    faults, outcomes = {}, Counter()
    for case in cases:
        try:
            outcomes[bool(reader(case))] += 1
        except Exception as error:  # noqa: BLE001
            place = pytest.ExceptionInfo.from_exception(error).traceback[-1]
            faults.setdefault(f"{place.path}:{place.lineno + 1}", f"{error!r:.600} from {case!r:.1500}")
    assert not faults, "\n\n".join(f"{place}: {fault}" for place, fault in faults.items())
    assert outcomes[True] > outcomes.total() / 10


def logs_like(records, random, count):
    for _ in range(count):
        log = written(mutated(records, random, words("monitor/sources/readers", HARNESSES, "monitor/events.py")))
        yield damaged(log, random) if random.random() < 0.1 else log


@pytest.mark.parametrize("name", LOGS)
def test_logs(name, random, effort):
    fuzz(read_log, logs_like(LOGS[name], random, 15 * effort))


def test_hooks(random, effort):
    payloads = (mutated(random.choice(HOOK_PAYLOADS), random, words(*HOOK_SOURCES)) for _ in range(200 * effort))
    fuzz(read_hook, ((random.choice([*HOOKS]), payload) for payload in payloads))


def requests_like(requests, random, count):
    for signal, request in random.choices(requests, k=count):
        if random.random() < 0.2:
            message = ParseDict(request, LogsData() if signal == "logs" else TracesData(), ignore_unknown_fields=True)
            yield signal, damaged(message.SerializeToString(), random), True
        else:
            yield (
                signal,
                json.dumps(
                    mutated(request, random, words("monitor/sources/otlp", f"{HARNESSES}/*/telemetry.py"))
                ).encode(),
                False,
            )


def test_otlp(random, effort):
    fuzz(read_otlp, requests_like(OTLP_REQUESTS, random, 200 * effort))


def test_real_logs_hooks_and_telemetry(data, random, effort):
    def content(file):
        return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()

    def shortened(records):
        for holder, key in slots(records):
            if isinstance(holder[key], str | list):
                holder[key] = holder[key][: 400 if isinstance(holder[key], str) else 14]
        return records[:40]

    logs = []
    for file in random.sample(found := sorted((data / "samples").glob("*/**/*.*")), min(len(found), 3 * effort)):
        with suppress(ValueError):
            logs.append(shortened(records_in(content(file))))
    fuzz(read_log, (log for records in logs for log in logs_like(records, random, 2 + effort // 2)))

    files = [file for file in sorted(data.glob("captures/*/**/hooks.jsonl")) if "mini" not in str(file)]
    hooks = [(f.relative_to(data).parts[1], payload) for f in files for payload in records_in(content(f))]
    chosen = random.choices(hooks, k=50 * effort)
    fuzz(read_hook, ((harness, mutated(payload, random, words(*HOOK_SOURCES))) for harness, payload in chosen))

    files = sorted(data.glob("captures/*/otlp-*"))
    requests = [(f.name[5:].partition(".")[0], shortened([r])[0]) for f in files for r in records_in(content(f))[:3]]
    fuzz(read_otlp, requests_like(requests, random, 5 * effort))
