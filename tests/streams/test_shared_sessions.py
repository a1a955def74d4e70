"""In the journal, runs that share a session id stay apart, and the files of one run count once."""

from tests.monitor.test_codex_stream import healthy_thread
from tests.support.engine import read
from tests.support.trajectory import document, trajectory, turn


def run(source, *commands, **fields):
    return read(document(trajectory(*map(turn, commands), **fields)), source=source)[0]


def steps(monitor):
    summaries, _ = monitor.journal.summaries(limit=20)
    return {summary.session: summary.steps for summary in summaries}


def test_a_run_that_grows_from_its_prompt_keeps_its_id_beside_another(monitor):
    for events in (run("a"), run("a", "ls"), run("b", "ls", "pwd", "id"), run("a", "ls", "make")):
        monitor.ingest(events)
    stored = steps(monitor)
    assert (stored.pop("run-1"), list(stored.values())) == (2, [3])


def test_a_run_that_crashed_before_its_first_reply_is_not_taken_over(monitor):
    monitor.ingest(run("a"))
    monitor.ingest(run("b", "ls"))
    assert sorted(steps(monitor).values()) == [0, 1]


def test_runs_that_come_in_one_batch_stay_apart(monitor):
    monitor.ingest(run("a") + run("a", "ls") + run("b", "ls", "pwd"))
    assert sorted(steps(monitor).values()) == [1, 2]


def test_what_the_first_release_stored_does_not_double_when_it_is_read_again(monitor):
    runs = [run("a", "ls", "make"), run("b", "pwd")]
    monitor.ingest([event.model_copy(update={"run": None}) for events in runs for event in events])
    for events in runs:
        monitor.ingest(events)
    assert steps(monitor) == {"run-1": 3}


def test_sub_agents_follow_their_run(monitor):
    child = trajectory(turn("cat"), trajectory_id="c")
    for source in "ab":
        monitor.ingest(run(source, source, subagent_trajectories=[child]))
    second = next(id for id in steps(monitor) if "~" in id and ":" not in id)
    assert monitor.journal.summary(f"{second}:c").parent == second
    assert steps(monitor) == dict.fromkeys(["run-1", "run-1:c", second, f"{second}:c"], 1)


def test_a_rollout_that_comes_after_its_stream_replaces_the_streams_tokens(monitor):
    log, streams = healthy_thread(3).events()
    for events in (*streams, log):
        monitor.ingest(events)
    record = monitor.journal.record(log[0].session)
    assert (record.steps, record.tokens.output, record.alerts) == (17, 20, [])
    assert sum(day["output"] for day in monitor.journal.days().values()) == 20
