"""The forecast of a live session knows how earlier runs of its task have ended."""

from tests.support.live import Live, rebuilt, stored


def run_of(monitor, session, task):
    agent = Live(monitor, session).emit("session", task=task, config="nightly")
    agent.works(2)
    return agent


def test_earlier_failures_of_its_task_raise_it_and_later_ones_leave_it_alone(monitor):
    before_any = run_of(monitor, "first", "hard")
    forecast = before_any.record.failure_risk
    for number in range(3):
        for task, outcome in (("hard", "fail"), ("easy", "pass")):
            run_of(monitor, f"{task}{number}", task).emit("outcome", outcome=outcome).emit("end")
    hard = run_of(monitor, "hard", "hard")
    easy = run_of(monitor, "easy", "easy")
    assert easy.record.failure_risk < forecast < hard.record.failure_risk
    assert rebuilt(monitor, "hard") == stored(monitor, "hard")
    assert rebuilt(monitor, "first") == stored(monitor, "first")
