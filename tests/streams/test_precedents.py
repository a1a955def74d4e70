"""The forecast of a live session rests on how earlier runs ended."""

from datetime import timedelta

from tests.support.engine import events_in
from tests.support.live import Live, rebuilt, stored
from tests.support.transcript import LONG_AGO, healthy


def run(monitor, session, task, outcome=None, steps=2, config="a"):
    agent = Live(monitor, session).emit("session", task=task, config=config)
    agent.works(steps)
    return agent.emit("outcome", outcome=outcome) if outcome else agent


def test_earlier_outcomes_of_its_task_move_it_and_later_ones_do_not(monitor):
    for number in range(3):
        run(monitor, f"hard{number}", "hard", "fail")
        run(monitor, f"easy{number}", "easy", "pass")
    easy, unknown, hard = (run(monitor, task, task) for task in ("easy", "unknown", "hard"))
    assert 2 * easy.record.forecast < unknown.record.forecast < hard.record.forecast / 2
    run(monitor, "later", "unknown", "fail")
    other = run(monitor, "other", "other")
    for agent in (unknown, other):
        agent.works(1)
    assert unknown.record.forecast == other.record.forecast
    assert rebuilt(monitor, "hard") == stored(monitor, "hard")


def test_a_run_is_long_against_the_runs_of_its_own_config(monitor):
    for number in range(10):
        run(monitor, f"short{number}", None, "pass", steps=1, config="brisk")
    brisk, unknown = (run(monitor, config, None, steps=4, config=config) for config in ("brisk", "unknown"))
    assert brisk.record.forecast > unknown.record.forecast


def test_an_old_log_s_record_does_not_depend_on_what_else_is_stored(open_monitor):
    monitor = open_monitor(now=LONG_AGO + timedelta(days=1))
    run(monitor, "earlier", "task", "fail")
    events = [
        Live(monitor, "scratch").draft("session", session="healthy-1", task="task"),
        *events_in(healthy().bytes()),
    ]
    monitor.ingest(events)
    assert monitor.agrees_with_scan(events)
