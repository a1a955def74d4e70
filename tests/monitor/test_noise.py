"""Which differences between two laps are news."""

import pytest


def repeats(agent, command, answers, **options):
    for answer in answers:
        agent.run(command, answer, **options)
    return [step.is_repeat for step in agent.steps][-3:]


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: f"run {40 + n}: not ready",
        lambda n: f"Versuch Nr. {n + 1} blieb ohne Erfolg",
        lambda n: f'{{"ok": true, "messageId": {5000 + 37 * n}}}',
        lambda n: f"goal open, {25_000 + 2_700 * n} tokens so far",
        lambda n: f"goal open, remaining tokens: {90_000 - 2_700 * n}",
        lambda n: f"queued as #{n + 7}",
        lambda n: f"the load is {[7, 9, 4, 8, 5, 3][n]} and nothing moves",
        lambda n: f"pushed {n}f3a9c{n} to main",
        lambda n: f"web-x{n}k2t8bv-kvczz is up for {n + 3}m",
        lambda n: "waiting for the lock\n" * (n + 1),
    ],
)
def test_what_changes_and_leads_nowhere_is_a_repeat(agent, answer):
    assert repeats(agent, "./ask", map(answer, range(6))) == [True] * 3


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: f"still to do: {9 - n}",
        lambda n: f"run {40 + n}: {9 - n} errors",
        lambda n: f"showing page {n + 1}",
        lambda n: f"upload at {10 + n}%",
        lambda n: f"shard {n + 1} of 40 is in",
        lambda n: f"{1200 + n} rows are in",
        lambda n: f"the loss is 0.{90 - n}",
        lambda n: f"{n}",
        lambda n: f"now serving {'abcdef'[n]}",
    ],
)
def test_what_leads_somewhere_is_news(agent, answer):
    assert repeats(agent, "./ask", map(answer, range(6))) == [False] * 3


def test_a_query_that_grows_by_copies_of_itself_is_the_same_call(agent):
    for copies in range(1, 9):
        agent.use("mcp__wiki__ask", {"q": "pear prices " * copies}, "You asked: " + "pear prices " * copies)
    assert len(agent.alerts) == 1


def test_a_call_for_the_next_of_something_gets_news(agent):
    assert repeats(agent, "dbg next", [f"the value of i is now {n}" for n in range(6)]) == [False] * 3


def test_a_value_that_each_edit_moves_is_news_and_a_serial_number_is_none(agent):
    for n, score in enumerate([7, 9, 4, 8]):
        agent.edit("a.py", f"x{n}", f"x{n + 1}").run("./score", f"the score is {score}").run(
            "./ci", f"build {n} is red"
        )
    assert [step.is_repeat for step in agent.steps[-2:]] == [False, True]


def test_a_failure_is_the_same_though_its_call_has_the_new_id_too(agent):
    for number in range(8_100_200_300, 8_100_200_308):
        agent.fail(f"./verdict {number}", f"the run {number} has failed")
    assert [pattern for _, pattern in agent.patterns] == ["same failure"]


def test_the_shell_s_complaint_about_a_folder_is_a_failure_and_an_echo_is_none(agent):
    agent.run("cd gone", "bash: line 9: cd: gone: No such file or directory", status=None)
    agent.run("echo 'Error: none'", "Error: none", status=None)
    assert [bool(step.result.failure) for step in agent.steps] == [True, False]


def test_a_terminal_s_prompt_and_echo_are_no_part_of_the_result(agent):
    agent.run("grep x a.py", "New Terminal Output:\nroot@box:/app# grep x a.py\nroot@box:/app# \n", status=None)
    assert agent.steps[0].result.empty
