import pytest

from stallwatch.batch.scanning.summary import caveat, scenario_of, summarise
from stallwatch.batch.stats import Estimate, mean, share
from tests.support.records import record


def test_a_share_of_none_still_has_room_above():
    assert share(enumerate([False] * 20)).interval == (0, 0.1611)


def test_running_the_same_tasks_again_narrows_nothing():
    passes, scores = list(enumerate([True] * 8 + [False] * 2)), list(enumerate([0.5, 0.6, 0.7]))
    assert share(passes * 5) == Estimate(value=0.8, interval=(0.4902, 0.9433), runs=50, tasks=10)
    assert mean(scores * 5) == Estimate(value=0.6, interval=(0.3516, 0.8484), runs=15, tasks=3)


@pytest.mark.parametrize("estimate", [share, mean])
def test_one_task_gives_no_interval_and_none_gives_no_value(estimate):
    assert estimate([("t", 1), ("t", 0)]) == Estimate(value=0.5, interval=None, runs=2, tasks=1)
    assert estimate([("t", None)]) == Estimate(value=None, interval=None, runs=0, tasks=0)


def test_each_rate_is_taken_among_the_runs_that_can_tell():
    [config] = summarise(
        [
            record("1", {"dead_step": 0.6}, outcome="pass", fragile=True, pb=0.6),
            record("2", {"dead_step": 0.1}, outcome="pass", fragile=False, pb=0.9),
            record("3", alert="resolved", outcome="fail", fragile=False),
            record("4"),
            record("4:child", {"dead_step": 0.9}, alert="open", parent="4", pb=0.1),
        ]
    )
    estimates = [config.pass_rate, config.fragile_rate, config.alert_rate, config.pb]
    estimates += [config.defects["dead_step"], config.defects["weak_tool"]]
    assert [(e.value, e.runs) for e in estimates] == [(0.6667, 3), (0.5, 2), (0.25, 4), (0.75, 2), (0.5, 2), (None, 0)]


def test_a_session_in_two_files_is_one_run():
    [config] = summarise([record("s", steps=90, pb=0.5), record("s", steps=3, pb=0.9)])
    assert (config.runs, config.pb.value) == (1, 0.5)


@pytest.mark.parametrize(
    ("task", "tags", "scenario"),
    [
        ("django__django-11099", {"scenario": "web", "project": "testbed"}, "web"),
        ("scikit-learn__scikit-learn-13142", {"project": "testbed"}, "scikit-learn__scikit-learn"),
        ("ticket-12", {"project": "shop"}, "shop"),
        (None, {}, None),
    ],
)
def test_the_scenario(task, tags, scenario):
    assert scenario_of(record("s", task=task, tags=tags)) == scenario


def test_pb_by_scenario_for_each_config_the_largest_first():
    runs = [("a", "x__x-1", 0.5), ("b", "x__x-1", 0.6), ("b", "x__x-2", 0.8), ("b", "y__y-1", 0.9)]
    configs = summarise(record(str(n), config=c, task=task, pb=pb) for n, (c, task, pb) in enumerate(runs))
    assert [(c.config, {name: e.value for name, e in c.scenarios.items()}) for c in configs] == [
        ("b", {"x__x": 0.7, "y__y": 0.9}),
        ("a", {"x__x": 0.5}),
    ]


def test_configs_that_show_different_parts_get_a_warning():
    def runs(config, showing):
        return [
            record(f"{config}{n}", {"weak_tool": 0.1} if n < showing else {}, config=config, pb=0.9) for n in range(4)
        ]

    uneven = summarise(runs("a", 4) + runs("b", 0))
    assert [config.lacks for config in uneven] == [[], ["weak_tool"]]
    assert caveat(uneven) == "PB does not compare across these configs: only some show weak_tool."
    assert caveat(summarise(runs("a", 4) + runs("b", 3))) is None
