import json
from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import json_schema
from stallwatch.monitor.session import Session
from stallwatch.monitor.sources.intake import MAX_TEXT, Intake
from tests.support.engine import INTAKE, NOW, events_in
from tests.support.transcript import stuck

SECRET = "ghp_" + "A1b2C3d4" * 5
ENVELOPE = {"v": 1, "id": "1", "session": "s"}
PUBLISHED = json.loads((Path(__file__).parents[2] / "docs/event.schema.json").read_text())


def admit(**fields):
    return INTAKE.admit(ENVELOPE | fields, NOW)


def test_the_published_schema_is_current():
    assert json_schema() == PUBLISHED, "run: stallwatch schema > docs/event.schema.json"


def test_the_published_schema_accepts_our_events_and_refuses_a_bad_one():
    validator = jsonschema.Draft202012Validator(PUBLISHED)
    assert all(validator.is_valid(json.loads(event.encode())) for event in events_in(stuck().bytes()))
    assert not validator.is_valid(ENVELOPE | {"type": "call"})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{oops", "not valid JSON (Expecting property name enclosed in double quotes at column 2)"),
        (b"\xff\xfe\x00", "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"v": ' + b"1" * 5000 + b"}", "overlong number"),
        (json.dumps(ENVELOPE).encode(), "`type` is missing"),
        (json.dumps(ENVELOPE | {"type": SECRET}).encode(), "`type` must be one of 'session', 'message'"),
        (json.dumps(ENVELOPE | {"type": "call"}).encode(), "`call.tool` is missing"),
        (json.dumps(ENVELOPE | {"type": "wait", "v": 2}).encode(), "`wait.v` is wrong: input should be 1"),
        (json.dumps(ENVELOPE | {"type": "wait", "session": "s" * 300}).encode(), "at most 256 characters"),
        (json.dumps(ENVELOPE | {"type": "wait", "time": "0001-01-01T00:00:00+09:00"}).encode(), "between 1970"),
        (json.dumps(ENVELOPE | {"type": "usage", "input": -1}).encode(), "`usage.input` is wrong"),
        (json.dumps(ENVELOPE | {"type": "wait", "x": json.loads("[" * 99 + "]" * 99)}).encode(), "more than 64 deep"),
        (json.dumps(ENVELOPE | {"type": "wait", "x": ["a b" * 3000] * 101}).encode(), "more than 900,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_refused_with_its_cause(line, cause):
    with pytest.raises(UserError) as refusal:
        INTAKE.parse(line, NOW)
    assert cause in str(refusal.value)
    assert SECRET not in str(refusal.value)


def test_secrets_go_wherever_they_stand_and_equal_ones_stay_equal():
    args = {"command": f"gh {SECRET}", "env": [{"PASSWORD": "swordfish", SECRET: SECRET}]}
    call = admit(type="call", tool="Bash", args=args, unknown=SECRET, **{SECRET: 1})
    assert SECRET not in call.encode()
    assert "swordfish" not in call.encode()
    assert call.args["command"] == f"gh {call.unknown}"


@pytest.mark.parametrize("start", [6990, 12_990])
def test_no_part_of_a_secret_survives_at_the_edge_of_a_cut(start):
    result = admit(type="result", output=("." * start + f" {SECRET} ").ljust(20_000, "."))
    assert "A1b2" not in result.output


def test_a_long_output_keeps_its_ends_and_its_size():
    result = admit(type="result", output="first " + "middle " * 10_000 + "last")
    assert len(result.output) <= MAX_TEXT
    assert (result.output[:5], result.output[-4:], result.size) == ("first", "last", 70_010)


@pytest.mark.parametrize(
    ("time", "happened"),
    [
        (None, NOW),
        (NOW - timedelta(hours=1), NOW - timedelta(hours=1)),
        (NOW + timedelta(days=9), NOW),
        ((NOW - timedelta(hours=8)).replace(tzinfo=None), NOW),  # may be the local time, far to the west
        ((NOW - timedelta(days=2)).replace(tzinfo=None), NOW - timedelta(hours=36)),
    ],
)
def test_when_an_event_is_taken_to_have_happened(time, happened):
    assert admit(type="wait", time=time and time.isoformat()).happened == happened.timestamp()


AWKWARD = st.sampled_from(["\0", "\ud800", "\udfff", "\n", "password=", SECRET, "é😀", "x " * 9000, "\x1b[2J"])
TEXT = st.lists(AWKWARD | st.text(max_size=5), max_size=4).map("".join)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
ARGS = st.dictionaries(st.sampled_from(["command", "path", "old_string", "new_string"]) | TEXT, JSON, max_size=4)


@given(tool=st.sampled_from(["Bash", "Edit", "str_replace_editor"]) | TEXT, args=ARGS, output=TEXT)
def test_what_is_admitted_can_be_stored_and_processed_and_passes_the_next_hop_unchanged(tool, args, output):
    session = Session("s")
    for event in (admit(type="call", tool=tool, args=args), admit(type="result", output=output, status="error")):
        line = event.encode()
        assert "\\u0000" not in line.replace("\\\\", "")
        assert Intake(b"another key").parse(line.encode(), NOW + timedelta(days=1)).encode() == line
        steps = session.apply(event).steps
    assert (steps[0].summary + steps[0].result.headline).isprintable()


def test_an_argument_goes_by_the_name_or_the_flag_beside_it():
    args = {"env": [{"name": "API_KEY", "value": "hunter2"}], "argv": ["--token", "hunter2", "--token", "--help", "a"]}
    call = admit(type="call", tool="deploy", args=args)
    assert "hunter2" not in call.encode()
    assert (call.args["env"][0]["name"], call.args["argv"][2:]) == ("API_KEY", args["argv"][2:])
