"""Each alert rule under `promtool test rules`: a story in which it fires, and innocent twins in which it does not."""

import json
import re
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest
import yaml

from stallwatch.dashboards.links import Links
from stallwatch.dashboards.prometheus import rule_files, runbooks_page
from tests.servers import program

FILES = rule_files(Links())
GROUPS = [group for name in sorted(FILES, reverse=True) for group in yaml.safe_load(FILES[name])["groups"]]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"] if "alert" in rule}
# All as text: YAML would take 0x15 for a number.
STORIES = yaml.load(Path(__file__).with_name("rule_stories.yml").read_text(), yaml.BaseLoader)
PROMETHEUS = "http://prometheus.example"


def promtool_test(name, story):
    """`firing` has the labels of the alerts at each time. `says` has the annotations that depend on them."""
    rule = ALERTS[name]
    fixed = {key: text.replace("{{ $externalURL }}", PROMETHEUS) for key, text in rule["annotations"].items()}
    series = {'stallwatch_today_usd{instance="a"}': "0x600"} | story["series"]
    return {
        "name": story["story"],
        "interval": "1m",
        "external_url": PROMETHEUS,
        "input_series": [{"series": key, "values": values} for key, values in series.items()],
        "alert_rule_test": [
            {
                "alertname": name,
                "eval_time": time,
                "exp_alerts": [
                    {"exp_labels": rule["labels"] | labels, "exp_annotations": fixed | story.get("says", {})}
                    for labels in alerts
                ],
            }
            for time, alerts in story["firing"].items()
        ],
    }


@pytest.mark.parametrize("name", STORIES)
def test_the_rule_fires_and_stays_quiet_when_it_should(name, tmp_path):
    for file, text in FILES.items():
        (tmp_path / file).write_text(text)
    cases = {
        "rule_files": list(FILES),
        "evaluation_interval": "1m",
        "group_eval_order": [group["name"] for group in GROUPS],
        "tests": [promtool_test(name, story) for story in STORIES[name]],
    }
    (tmp_path / "cases").write_text(json.dumps(cases))
    command = [program("promtool"), "test", "rules", "cases"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("name", ALERTS)
def test_the_rule_has_both_kinds_of_story_a_runbook_and_a_way_into_the_console(name):
    assert {any(story["firing"].values()) for story in STORIES[name]} == {True, False}
    said = ALERTS[name]["annotations"]
    assert said["runbook_url"].endswith(f"/user/runbooks.html#{name}") and f'<h2 id="{name}">' in runbooks_page()
    assert said["console_url"].startswith(f"{Links().console}/")
    assert said["summary"] and said["description"] and said["runbook"]
    assert ALERTS[name]["labels"]["severity"] in ("critical", "warning")


def test_runbooks_and_inhibitions_name_only_alerts_that_exist():
    assert set(re.findall(r'<h2 id="(\w+)"', runbooks_page())) == set(ALERTS)
    routing = (files("stallwatch.dashboards.prometheus") / "alertmanager.yml").read_text()
    named = {f"Stallwatch{name}" for some in re.findall(r"Stallwatch\(?([\w|]+)", routing) for name in some.split("|")}
    assert named and named <= set(ALERTS)
