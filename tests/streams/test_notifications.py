import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from apprise.plugins.slack import NotifySlack

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.errors import UserError
from stallwatch.streams.notify.channels import Notification, channel
from stallwatch.streams.notify.notifier import ATTEMPTS, LONGEST_WAIT, Notifier
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.database import Unavailable
from tests.servers import Alertmanager
from tests.support.engine import IDLE, INTAKE, NOW, events_in
from tests.support.monitor import Monitor
from tests.support.product import eventually
from tests.support.receiver import Receiver, http
from tests.support.transcript import stuck

STUCK = events_in(stuck().bytes())
NOTE = Notification("n1", "stuck", "-An agent is stuck", "Ran `x` (<!channel> & <b>\\n).", "s1", "codex", "shop")


class Notifying(Monitor):
    def __init__(self, location, url):
        super().__init__(location)
        place, clock = channel(url, 1), lambda: self.now.timestamp()
        self.pipeline = Pipeline(self.journal, self.metrics, IDLE, EngineConfig(silence=0), clock, [place.name])
        self.send_due = Notifier(place, self.journal, self.pipeline, self.metrics, clock).send_due

    def keeps_trying(self, rounds):
        for _ in range(rounds):
            self.send_due()
            self.pass_time(LONGEST_WAIT)
        counts = {
            sample.labels["result"]: sample.value for sample in self.metrics.control.notifications.collect()[0].samples
        }
        return [signal.state for signal in self.journal.record("stuck-1").signals], counts


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver.up()


@pytest.fixture
def monitor(tmp_path, receiver):
    yield (monitor := Notifying(tmp_path / "journal.db", f"{receiver.url}/hook"))
    monitor.journal.database.close()


def test_a_webhook_is_retried_and_gets_an_alert_once(monitor, receiver):
    answers = iter([503, 429, 200])
    receiver.answer = lambda _arrival: http(next(answers))
    monitor.pipeline.ingest(STUCK)
    monitor.send_due()
    monitor.send_due()
    assert len(receiver.arrivals) == 1  # it waits before the next attempt
    monitor.pipeline.forget()
    monitor.pipeline.ingest(events_in(stuck().loop().bytes()))
    assert monitor.keeps_trying(6) == (["delivered"], {"sent": 1, "retried": 2, "failed": 0})
    assert receiver.bodies("title") == ["claude-code in shop is stuck"] * 3
    assert len(set(receiver.bodies("id"))) == 1 and "yamlx" in receiver.bodies("text")[0]


def test_no_field_of_a_notification_has_a_control_code(monitor, receiver):
    codes = "\x1b]0;title\x07\x1b[2J\x9b\r\u202e"
    events = events_in(stuck(f"s{codes}").bytes())
    tags = {"project": f"p{codes}", "team": f"t{codes}"}
    facts = {"type": "session", "harness": f"h{codes}", "tags": tags, "time": events[0].time}
    monitor.pipeline.ingest([*events, INTAKE.admit({"v": 1, "id": "f", "session": f"s{codes}"} | facts, NOW)])
    monitor.send_due()
    for field in dataclasses.fields(Notification):
        [value] = receiver.bodies(field.name)
        assert value.replace("\n", "").isprintable(), field.name
    assert receiver.bodies("project")[0].startswith("p\ufffd")


def test_what_was_sent_as_the_journal_failed_is_not_sent_again(monitor, receiver, monkeypatch):
    def down(**_):
        raise Unavailable("The database cannot be used.")

    receiver.answer = lambda _arrival: monkeypatch.setattr(monitor.journal.database, "transaction", down) or http(200)
    monitor.pipeline.ingest(STUCK)
    with pytest.raises(Unavailable):
        monitor.send_due()
    monkeypatch.undo()
    monitor.pass_time(LONGEST_WAIT)
    assert monitor.keeps_trying(2) == (["delivered"], {"sent": 1, "retried": 0, "failed": 0})
    assert len(receiver.arrivals) == 1


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (500, ATTEMPTS)])
def test_giving_up_is_recorded_and_names_no_address(monitor, receiver, status, attempts, caplog):
    receiver.answer = lambda _arrival: http(status)
    monitor.pipeline.ingest(STUCK)
    assert monitor.keeps_trying(ATTEMPTS + 2) == (["failed"], {"sent": 0, "retried": attempts - 1, "failed": 1})
    assert f"it answered {status}. Giving up." in caplog.text and receiver.url not in caplog.text


def test_an_old_log_notifies_no_one(monitor, receiver):
    monitor.pass_time(3600)
    monitor.pipeline.ingest(STUCK)
    assert (monitor.keeps_trying(1)[0], receiver.arrivals) == ([], [])


def test_of_workers_that_race_one_sends(location, receiver):
    workers = [Notifying(location, receiver.url) for _ in range(3)]
    for number in range(5):
        workers[0].pipeline.ingest(events_in(stuck(f"s{number}").bytes()))
    together = threading.Barrier(len(workers))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: (together.wait(), worker.send_due(), worker.journal.database.close()), workers))
    assert sorted(receiver.bodies("session")) == [f"s{number}" for number in range(5)]


def test_slack_gets_a_log_s_words_as_text(receiver, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", receiver.url)
    receiver.answer = lambda _arrival: http(200, b"ok")
    channel("slack://T0000000/B0000000/abcdefghijklmnopqrstuvwx", 1).send(NOTE)
    assert "&lt;!channel&gt; &amp;" in (sent := json.dumps(receiver.arrivals[0].body)) and "<!" not in sent


def test_the_address_of_a_slack_webhook_is_known_as_one():
    assert channel("https://hooks.slack.com/services/T0000000/B0000000/abcdefghijklmnopqrstuvwx", 1).kind == "Slack"


def test_a_webhook_is_left_alone_for_as_long_as_it_asks(monitor, receiver):
    receiver.answer = lambda _arrival: http(429, headers="Retry-After: 100\r\n")
    monitor.pipeline.ingest(STUCK)
    for seconds, attempts in ((0, 1), (99, 1), (2, 2)):
        monitor.pass_time(seconds)
        monitor.send_due()
        assert len(receiver.arrivals) == attempts


def test_a_real_alertmanager_passes_it_on(receiver, tmp_path):
    with Alertmanager(tmp_path, receiver.url) as alertmanager:
        channel(f"alertmanager://{alertmanager.address}", 1).send(NOTE)
        [alert] = eventually(lambda: receiver.bodies("alerts"))[0]
        [kept] = alertmanager.get("/api/v2/alerts").json()
    assert datetime.fromisoformat(kept["endsAt"]) > datetime.now(UTC) + timedelta(minutes=50)
    assert (alert["labels"]["session"], alert["annotations"]["description"]) == ("s1", NOTE.text)


def test_the_desktop_gets_a_log_s_words_as_text(tmp_path, monkeypatch):
    (tmp_path / "notify-send").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/arguments')
    (tmp_path / "notify-send").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    channel("desktop", 1).send(NOTE)
    arguments = (tmp_path / "arguments").read_text().splitlines()[1:]
    assert arguments == ["--", NOTE.title, "Ran `x` (&lt;!channel> &amp; &lt;b>\\\\n)."]


@pytest.mark.parametrize(
    "address", ["slak://secret", "secret", "http://", "alertmanager://", "http://h:secret", "slack://"]
)
def test_a_bad_address_is_refused_without_being_shown(address):
    with pytest.raises(UserError, match="number 2 is not") as error:
        channel(address, 2)
    assert "secret" not in str(error.value)
