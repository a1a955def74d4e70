"""A running monitor, under requests that Schemathesis draws from its OpenAPI spec, and under damaged good ones."""

import subprocess
from urllib.parse import quote

import pytest

from stallwatch.dashboards.console.fleet import Filters
from stallwatch.dashboards.console.timeline import Wishes
from tests.fuzz.mutation import NUMBERS, TEXTS, mutated, words
from tests.support.engine import events_in
from tests.support.product import COMMAND, TOKEN
from tests.support.transcript import stuck

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
STEERABLE = {"v": 1, "id": "obeys", "session": "s", "type": "session", "obeys": ["nudge", "pause", "resume"]}
# Most drawn ids would name no session, and nothing behind that check would be tried.
SETTINGS = """
[[operations]]
include-path-regex = "sessions/"
exclude-method = "DELETE"
parameters = { id = "s" }
"""


@pytest.fixture
def watch(start, postgres, seed):
    """PostgreSQL is the stricter database. Every other seed takes SQLite."""
    watch = start("watch", *(() if seed % 2 else ("--database", postgres.new_database())), "--control", "enforce")
    watch.events = [event.model_dump(mode="json") for event in events_in(stuck("s", live=True).bytes())]
    assert watch.post([STEERABLE, *watch.events]).is_success
    return watch


def test_no_request_brings_a_server_error_or_an_answer_outside_the_spec(watch, seed, effort, random, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [COMMAND.with_name("schemathesis"), "run", f"{watch.url}/v1/openapi.json", "--checks", CHECKS]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--header", "Stallwatch-Wait: 0.2"]
    command += ["--seed", str(seed), "--max-examples", str(4 * effort), "--generation-database", "none"]
    command += ["--phases", "fuzzing" if effort == 1 else "coverage,fuzzing", "--suppress-health-check", "all"]
    run = subprocess.run(
        command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr

    def answers(method, path, **options):
        answer = watch.http.request(method, path, **options)
        assert answer.status_code < 500 and "could not process" not in answer.text, (path, options)
        return answer.status_code

    vocabulary, statuses = words("monitor/events.py"), set()
    for number in range(4 * effort):
        session = f"{random.choice(TEXTS)[:200]}{number}".replace("\ud83d", "")
        events = [event | {"session": session} for event in (STEERABLE, *watch.events)]
        answer = watch.post(
            [mutated(event, random, vocabulary) if random.random() < 0.5 else event for event in events]
        )
        assert answer.status_code in (200, 422) and "could not process" not in answer.text
        statuses |= {answers("GET", f"{root}/sessions/{quote(session, safe='')}") for root in ("", "/v1")}
    assert 200 in statuses

    for number in range(effort):  # families with loops, and with members that disagree on their root
        family = [f"{name}-{number}" for name in "abcd"]
        for session in family:
            ties = {"session": session, "parent": random.choice(family), "root": random.choice([None, *family])}
            assert watch.post([event | ties for event in (STEERABLE, *watch.events[:6])]).is_success
        answers("POST", f"/v1/sessions/{family[0]}/control", json={"action": "pause"})
        answers("POST", "/v1/signals", json=STEERABLE | ties, headers={"Stallwatch-Wait": "0.2"})
        for method, path in (("GET", "/"), ("GET", f"/sessions/{session}"), ("DELETE", f"/v1/sessions/{session}")):
            assert answers(method, path) == 200

    names = [*Filters.model_fields, *Wishes.model_fields, "session", "number", "after", "kind"]
    values = [*map(str, NUMBERS), *TEXTS, "s", "1-5", "5-1", "stuck", "running"]
    for path in ("/", "/sessions/s", "/step", "/review", "/reports", "/calibration", "/metrics"):
        for _ in range(2 * effort):
            query = {name: random.choice(values).replace("\ud83d", "") for name in random.sample(names, 2)}
            answers("GET", path, params={"session": "s"} | query)
