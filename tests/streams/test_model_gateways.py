"""The requests of one agent at several gateways, which share nothing but the journal."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from stallwatch.monitor.sources.otlp import Translation
from stallwatch.monitor.text import digest
from stallwatch.streams.api import linking
from stallwatch.streams.api.otlp_routes import PROTOBUF
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.links import stored_links
from stallwatch.streams.store.retention import erase
from stallwatch.streams.store.tokens import issue
from tests.monitor.test_model_requests import assert_is_the_loop, spans_of
from tests.monitor.test_otlp import as_protobuf
from tests.support.gateway import Gateway
from tests.support.model_spans import LOOP, export, litellm, litellm_v2, run


def send(gateway, spans, **options):
    reply = gateway.http.post("/v1/traces", content=export(spans), **options)
    assert (reply.status_code, reply.json()) == (200, {})


def records(gateway):
    return [gateway.journal.record(summary.session) for summary in gateway.journal.summaries(10, None)[0]]


def with_short_memory(requests):
    return [asked.last(2, "A summary.") if len(asked.history) > 2 else asked for asked in requests]


def test_two_equal_agents_with_short_histories_stay_apart_over_two_gateways(location):
    gateways = [Gateway(location), Gateway(location)]
    requests = [asked for pair in zip(run("a"), run("b"), strict=True) for asked in with_short_memory(pair)]
    for span, gateway in zip(spans_of(requests, litellm), cycle([0, 1, 1])):
        send(gateways[gateway], [span])
    first, second = records(gateways[0])
    assert_is_the_loop(first)
    assert_is_the_loop(second)
    assert first.tags == second.tags == {"team": "payments"}


def test_requests_that_come_at_the_same_moment_begin_one_session(location):
    gateways = [Gateway(location), Gateway(location)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(send, cycle(gateways), map(litellm, run())))
    [record] = records(gateways[0])
    assert_is_the_loop(record)


def test_a_name_that_cannot_be_stored_costs_no_other_session(location):
    gateway = Gateway(location)
    names = ["a\0b", "".join(map(digest, map(str, range(240))))]
    odd = [span for name in names for span in litellm_v2(run(name[-5:])[0], **{"gen_ai.conversation.id": name})]
    body = as_protobuf("traces", export([*odd, *spans_of(run())]))
    assert gateway.http.post("/v1/traces", content=body, headers={"Content-Type": PROTOBUF}).status_code == 200
    assert_is_the_loop(max(records(gateway), key=lambda record: record.steps))


def test_a_gateway_follows_a_conversation_while_the_journals_links_are_away(tmp_path, monkeypatch):
    def away(*_):
        raise Unavailable("Down.")

    gateway = Gateway(tmp_path / "journal.db")
    spans = spans_of(with_short_memory(run()))
    send(gateway, spans[:2])
    monkeypatch.setattr(linking, "stored_links", away)
    for span in spans[2:]:
        send(gateway, [span])
    [record] = records(gateway)
    assert_is_the_loop(record)


def test_a_history_that_is_sent_again_and_again_is_passed_on_once(tmp_path):
    gateway = Gateway(tmp_path / "journal.db")
    sizes = []
    ingest = gateway.ingest
    gateway.ingest = lambda batch: sizes.append(len(batch)) or ingest(batch)
    for span in spans_of(run(script=[[(f"cat {number}.c", f"int a{number};")] for number in range(20)])):
        send(gateway, [span])
    assert max(sizes[1:]) <= 6
    assert records(gateway)[0].steps == 20


def test_what_could_not_be_stored_is_passed_on_with_the_next_request(tmp_path):
    def away(_):
        raise Unavailable("Down.")

    gateway = Gateway(tmp_path / "journal.db")
    spans = spans_of(run())
    ingest, gateway.ingest = gateway.ingest, away
    assert gateway.http.post("/v1/traces", content=export(spans[:4])).status_code == 503
    gateway.ingest = ingest
    send(gateway, spans[4:])
    assert_is_the_loop(*records(gateway), requests=4)


def test_one_tokens_requests_neither_find_nor_disturb_anothers(tmp_path):
    gateway = Gateway(tmp_path / "journal.db")
    ours, theirs = ({"Authorization": f"Bearer {issue(gateway.journal.database, name, ['send'])}"} for name in "ab")
    spans = spans_of(with_short_memory(run()))
    send(gateway, spans[:4], headers=ours)
    [session] = [record.session for record in records(gateway)]
    send(gateway, spans[4:5], headers=theirs)
    assert gateway.journal.record(session).steps == 5
    send(gateway, spans[4:], headers=ours)
    assert_is_the_loop(gateway.journal.record(session))


@pytest.mark.parametrize("is_deleted", [False, True])
def test_links_go_with_their_session(tmp_path, is_deleted):
    gateway = Gateway(tmp_path / "journal.db")
    spans = spans_of(run(script=LOOP[:2]))
    send(gateway, spans)
    if is_deleted:
        erase(gateway.journal.database, records(gateway)[0].session)
    marks = Translation("traces", export(spans), False).marks
    with stored_links(gateway.journal.database, "", marks, []) as links:
        assert any(map(links.of, marks)) != is_deleted
