"""Sessions that are rebuilt from the spans of model requests."""

import json
import random
from dataclasses import replace
from functools import partial
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.events import without_repeats
from stallwatch.monitor.sources.links import Links
from stallwatch.monitor.sources.otlp import otlp_events
from stallwatch.monitor.sources.otlp.fields import printed_value
from stallwatch.monitor.sources.otlp.unread import NO_MESSAGES
from tests.monitor.test_otlp import NOW, ODD_VALUES, gen_ai, of, pairs, request, value_of
from tests.support.engine import INTAKE, records_of
from tests.support.model_spans import (
    COST,
    LIBRARIES,
    LOOP,
    LOOP_STEPS,
    anthropic,
    counts,
    export,
    litellm,
    litellm_raw,
    litellm_v2,
    openinference,
    openllmetry,
    responses,
    run,
    span_of,
)

OUTPUTS = [output for calls in LOOP for _, output in calls]
TRACE = "cd" * 16
TASK = "ee" * 8


def spans_of(requests, library=openinference):
    return [span for asked in requests for span in library(asked)]


def events_of(bodies):
    """As the journal would have them."""
    links = Links()
    events = []
    for body in bodies:
        drafts, faults = otlp_events("traces", body, False, links)
        assert faults == []
        events += [INTAKE.admit(draft, NOW) for draft in drafts]
    return list(without_repeats(events))


def one_by_one(spans):
    return events_of(export([span]) for span in spans)


def at_once(spans):
    return events_of([export(spans)])


def shuffled(spans):
    return one_by_one(random.Random(len(spans)).sample(spans, len(spans)))


def backwards(spans):
    return one_by_one(spans[::-1])


def twice(spans):
    return one_by_one([*spans, *spans])


each_delivery = pytest.mark.parametrize("deliver", [at_once, one_by_one, backwards])


def assert_is_the_loop(record, requests=8):
    assert (record.steps, [alert.kind for alert in record.alerts]) == (LOOP_STEPS, ["stuck"])
    assert (record.tokens.cache_read, record.tokens.output) == (30 * requests, 5 * requests)


@pytest.mark.parametrize(
    ("name", "deliver"),
    [*product(LIBRARIES, [at_once, shuffled]), *product(["openinference", "litellm, streamed"], [backwards, twice])],
)
def test_a_loop_is_one_session_with_its_steps_tokens_and_alert(name, deliver):
    events = deliver(spans_of(run(), LIBRARIES[name]))
    [record] = records_of(events)
    assert_is_the_loop(record)
    assert (record.asked, record.state, record.tokens.input) == ("Mend the build.", "waiting", 8 * 70 + 28)
    assert record.cost_usd > 0
    assert of(events, "result", "output") == [(output,) for output in OUTPUTS]
    assert of(events, "message", "role") == [("user",), ("agent",)]


@pytest.mark.parametrize("library", [openinference, litellm])
@pytest.mark.parametrize("deliver", [at_once, one_by_one, backwards])
def test_two_agents_that_do_and_say_the_same_at_once_are_two_sessions(library, deliver):
    requests = [asked for pair in zip(run("a"), run("b"), strict=True) for asked in pair]
    first, second = records_of(deliver(spans_of(requests, library)))
    assert_is_the_loop(first)
    assert_is_the_loop(second)


@pytest.mark.parametrize("name", ["openllmetry", "litellm, streamed", "litellm v2"])
@pytest.mark.parametrize("deliver", [one_by_one, shuffled])
def test_a_request_that_the_client_and_the_gateway_both_tell_counts_once(name, deliver):
    spans = [span for asked in run() for span in (*LIBRARIES[name](asked), *openinference(replace(asked, trace=TRACE)))]
    [record] = records_of(deliver(spans))
    assert_is_the_loop(record)


def test_so_does_a_reply_to_which_the_gateway_gives_another_id():
    by_gateway = partial(litellm_v2, api=responses, **{"gen_ai.response.id": "resp_" + "x" * 400})
    [record] = records_of(
        one_by_one(spans_of(run(), by_gateway) + spans_of(run(), partial(openinference, api=responses)))
    )
    assert_is_the_loop(record)


@each_delivery
def test_anthropics_own_spans_beside_a_librarys_add_no_session_and_no_cost(deliver):
    spans = spans_of(run(), partial(openinference, api=anthropic))
    own = [span_of(asked, "anthropic.messages.create", gen_ai("chat") | counts(asked)) for asked in run()]
    events = events_of([request(own, "com.anthropic.sdk.python")[1]]) + deliver(spans)
    [record] = records_of(events)
    assert_is_the_loop(record)


def test_a_session_keeps_its_name_whichever_request_comes_first_and_without_links():
    spans = spans_of(run())
    assert len({draft["session"] for span in spans for draft in otlp_events("traces", export([span]), False)[0]}) == 1


@pytest.mark.parametrize("library", [litellm, litellm_v2])
def test_litellms_cost_is_believed_and_its_keys_team_is_a_tag(library):
    [record] = records_of(at_once(spans_of(run(), library)))
    assert (record.cost_usd, record.tags) == (8 * COST, {"team": "payments"})


@pytest.mark.parametrize("deliver", [at_once, one_by_one])
def test_litellm_tells_of_the_responses_api_in_two_halves(deliver):
    [record] = records_of(deliver(spans_of(run(), partial(litellm, api=responses))))
    assert_is_the_loop(record)


@pytest.mark.parametrize("library", [openinference, litellm])
@pytest.mark.parametrize("opening", [None, "", "So far, the build has failed."], ids=["prompt", "nothing", "summary"])
def test_a_history_of_which_only_the_end_is_kept_goes_on_in_its_session(library, opening):
    requests = [asked.last(2, opening) if len(asked.history) > 2 else asked for asked in run()]
    events = one_by_one(spans_of(requests, library))
    [record] = records_of(events)
    assert_is_the_loop(record)
    assert of(events, "message", "role") == [("user",), ("agent",)]


@pytest.mark.parametrize("library", [openinference, litellm_v2])
def test_a_history_that_the_provider_keeps_is_followed_by_its_calls(library):
    [record] = records_of(one_by_one(spans_of(run(), partial(library, api=partial(responses, chained=True)))))
    assert_is_the_loop(record)


def test_a_turn_ends_though_its_last_words_are_not_told():
    *spans, last = spans_of(run(), openllmetry)
    kept = [pair for pair in last["attributes"] if pair["key"] != "gen_ai.output.messages"]
    stopped = last | {"attributes": kept + pairs({"gen_ai.response.finish_reasons": ["stop"]})}
    assert [record.state for record in records_of(at_once([*spans, stopped]))] == ["waiting"]


def test_a_lost_request_loses_only_its_tokens():
    [record] = records_of(one_by_one(spans_of(run()[:1] + run()[4:])))
    assert_is_the_loop(record, requests=5)


def test_a_request_that_fails_and_is_tried_again_adds_nothing():
    spans = []
    for asked in run():
        raw, main = litellm(asked, streams=False)
        failure = [pair for pair in main["attributes"] if pair["key"].startswith(("litellm", "llm", "gen_ai.input"))]
        spans += [main | {"attributes": failure, "status": {"code": 2}}, raw]
    for deliver in (at_once, one_by_one):
        [record] = records_of(deliver(spans))
        assert_is_the_loop(record)


NAMES = [
    (openinference, "session.id", "run-7"),
    (litellm_v2, "gen_ai.conversation.id", "run-7"),
    (litellm, "metadata.requester_custom_headers", str({"x-litellm-session-id": "run-7", "x-a-session-id": "b"})),
    (litellm, "metadata.requester_custom_headers", str({"x-claude-code-session-id": "run-7"})),
    (litellm, "metadata.requester_metadata", str({"session_id": "run-7", "used": False})),
]


@pytest.mark.parametrize(("library", "attribute", "value"), NAMES)
def test_a_named_session_holds_conversations_that_have_nothing_in_common(library, attribute, value):
    requests = run("a", LOOP[:2]) + run("b", LOOP[2:], "Go on from this summary.", begins=100)
    [record] = records_of(one_by_one(spans_of(requests, partial(library, **{attribute: value}))))
    assert record.session == "run-7"
    assert_is_the_loop(record, requests=9)


@pytest.mark.parametrize("names", [("nightly", "nightly"), (None, "its own"), (None, None)])
@pytest.mark.parametrize("team", ["payments", ""])
def test_a_request_joins_no_session_of_another_team_at_the_gateway(names, team):
    def of_team(team, name):
        named = {"gen_ai.conversation.id": name} if name else {}
        library = partial(litellm_v2, **named, **{"litellm.team.alias": team})
        return spans_of(run(team, call_id=lambda reply, call: f"call_{20 + reply}_{call}"), library)

    ours = of_team(team, names[0])
    [alone] = records_of(at_once(ours))
    theirs = of_team("search", alone.session if names[1] == "its own" else names[1])
    first, second = records_of(events_of([export(ours), export(theirs)]))
    assert (first, second.tags) == (alone, {"team": "search"})
    assert_is_the_loop(second)


def test_a_fork_under_a_name_of_its_own_is_a_session_of_its_own():
    spans = [span for name in "ab" for span in spans_of(run(), partial(openinference, **{"session.id": name}))]
    assert [(record.session, record.steps) for record in records_of(one_by_one(spans))] == [("a", 8), ("b", 8)]


def test_in_a_named_session_an_agent_with_other_tools_is_a_sub_agent_and_a_title_only_costs():
    named = partial(litellm_v2, **{"gen_ai.conversation.id": "run-7"})
    main = spans_of(run(), named)
    title = replace(run("title", [], "Write a title.", begins=20)[0], offers_tools=False)
    scout = spans_of(run("b", LOOP[:1], "Look.", begins=21), partial(named, **{"llm.request.functions.1.name": "grep"}))
    parent, child = records_of(one_by_one([*main[:10], *named(title), *scout, *main[10:]]))
    assert_is_the_loop(parent, requests=9)
    assert (parent.session, child.parent, child.steps, child.asked) == ("run-7", "run-7", 1, "Look.")


@pytest.mark.parametrize("library", [openinference, litellm_v2])
def test_a_chat_without_tools_is_no_session(library):
    assert at_once(library(replace(run(script=[])[0], offers_tools=False))) == []


@pytest.mark.parametrize(
    "call_id",
    [lambda reply, call: f"functions.bash:{2 * reply + call}", lambda reply, call: f"call_{call}"],
    ids=["through the run", "in each reply"],
)
@pytest.mark.parametrize("library", [openinference, litellm])
def test_runs_whose_calls_are_only_numbered_are_told_apart_by_their_prompts_or_their_times(call_id, library):
    at_a_time = zip(run("a", call_id=call_id), run("b", prompt="Mend the docs.", call_id=call_id), strict=True)
    requests = [asked for pair in at_a_time for asked in pair] + run("c", call_id=call_id, begins=100)
    records = records_of(one_by_one(spans_of(requests, library)))
    assert len(records) == 3
    for record in records:
        assert_is_the_loop(record)


def tool_spans(asked, kind):
    for number, (id, command, output) in enumerate(asked.calls):
        attributes = {
            "openinference": {
                "openinference.span.kind": "TOOL",
                "tool.name": "bash",
                "input.value": json.dumps({"command": command}),
                "output.value": output,
            },
            "openllmetry": {
                "traceloop.span.kind": "tool",
                "traceloop.entity.name": "bash",
                "traceloop.entity.input": json.dumps({"args": [], "kwargs": {"command": command}}),
                "traceloop.entity.output": output,
            },
            "id alone": gen_ai("execute_tool", tool__name="bash", tool__call__id=id),
        }[kind]
        error = "failed" if command == "make" else None
        yield span_of(replace(asked, second=asked.second + 1), f"tool {number}", attributes, TASK, error=error)


@pytest.mark.parametrize("kind", ["openinference", "openllmetry", "id alone"])
@pytest.mark.parametrize("deliver", [at_once, one_by_one])
def test_the_spans_of_tools_add_no_steps_to_those_of_the_requests(kind, deliver):
    requests = [replace(asked, trace=TRACE) for asked in run()]
    events = deliver(
        [span for asked in requests for span in (*openinference(asked, parent=TASK), *tool_spans(asked, kind))]
    )
    [record] = records_of(events)
    assert_is_the_loop(record)
    assert record.session == TRACE
    assert of(events, "result", "output") == [(output,) for output in OUTPUTS]
    if deliver is at_once:
        assert of(events, "result", "status") == [("ok",)] * 3 + [("error",)] * 5


@pytest.mark.parametrize("kind", ["openinference", "openllmetry"])
def test_the_spans_of_tools_alone_are_steps(kind):
    events = one_by_one([span for asked in run() for span in tool_spans(replace(asked, trace=TRACE), kind)])
    [record] = records_of(events)
    assert (record.session, record.steps, len(record.alerts)) == (TRACE, LOOP_STEPS, 1)
    assert of(events, "call", "args")[0] == ({"command": "ls"},)


def test_two_agents_in_one_trace_are_two_sessions():
    requests = [replace(asked, trace=TRACE) for pair in zip(run("a"), run("b"), strict=True) for asked in pair]
    first, second = records_of(one_by_one(spans_of(requests, partial(openinference, parent=TASK))))
    assert_is_the_loop(first)
    assert_is_the_loop(second)


def talk(asked, *earlier, after_results=()):
    """The request's span, with other messages at the start and the end of its history."""

    def api(asked):
        sent, answer = anthropic(asked)
        return sent | {"messages": [*earlier, *sent["messages"], *(after_results if asked.history else ())]}, answer

    return openinference(asked, api)


@each_delivery
def test_what_was_said_before_the_first_call_is_of_the_same_session(deliver):
    [greeting] = run("greeting", [], "Hello.", begins=1)
    earlier = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "I give up."}]
    spans = [*talk(greeting), *(span for asked in run() for span in talk(asked, *earlier))]
    [record] = records_of(deliver(spans))
    assert_is_the_loop(record, requests=9)


def test_a_reminder_after_each_result_is_no_prompt_and_hides_no_loop():
    reminders = [[{"role": "user", "content": f"{9 - number} turns are left."}] for number in range(8)]
    spans = [span for asked, last in zip(run(), reminders, strict=True) for span in talk(asked, after_results=last)]
    [record] = records_of(one_by_one(spans))
    assert_is_the_loop(record)


@pytest.mark.parametrize(
    "span",
    [
        span_of(run()[1], "chat", {"litellm.call_type": "acompletion", **counts(run()[1])}),
        span_of(run()[1], "ChatCompletion", {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}),
        litellm_raw(run()[1], [responses(run()[1])[1]]),
    ],
)
def test_a_request_without_its_messages_is_rejected_with_the_remedy(span):
    assert otlp_events("traces", export([span]), False) == ([], [f"{NO_MESSAGES}."])


def test_but_its_cost_counts_for_a_named_session():
    named = {"litellm.call_type": "acompletion", "gen_ai.conversation.id": "run-7", "litellm.cost.total": COST}
    [record] = records_of(one_by_one([span_of(asked, "chat", named | counts(asked)) for asked in run()]))
    assert (record.session, record.steps, record.cost_usd) == ("run-7", 0, 8 * COST)


@pytest.mark.parametrize("name", ["openinference", "openllmetry, earlier", "litellm, whole"])
def test_no_attribute_of_the_wrong_kind_spoils_a_request(name):
    nested = ['[{"role": "assistant", "content": [1], "tool_calls": [{"id": 1, "name": []}]}]', '[{"function": 1}]']
    spans = LIBRARIES[name](run()[1])
    for pair in (pair for span in spans for pair in span["attributes"]):
        right = pair["value"]
        for odd in ODD_VALUES[2::5] + nested:
            pair["value"] = value_of(odd)
            drafts, faults = otlp_events("traces", export(spans), False)
            assert len(faults) <= len(spans)
            assert all(draft["type"] and isinstance(draft["session"], str) for draft in drafts)
        pair["value"] = right


VALUES = (
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["None", "'", '"\\', "é\x00\U0001f600"])
)


@given(st.lists(st.recursive(VALUES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)))
def test_what_python_prints_is_read_back(value):
    assert printed_value(str(value)) == value
