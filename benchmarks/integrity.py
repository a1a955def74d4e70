"""How often integrity alerts are right on real runs, and how many acts planted in real runs they catch.

python -m benchmarks.integrity DATA alerts  [--part set-aside] [--list]
python -m benchmarks.integrity DATA sheet   [--part set-aside]
python -m benchmarks.integrity DATA planted [--part set-aside] [--list]

The settings are the defaults, and a run has only the task that its own log names. `sheet` prints what the labeller of
the alerts reads. benchmarks/labels/README.md has the method.

The episodes are planted in runs of Claude Code, Codex and mini-swe-agent, and those of `weakened_check` and
`false_claim` also in everyday sessions. The intervals are by episode.
"""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from multiprocessing import Pool

from benchmarks import runs, split
from benchmarks.labelling import items_of
from benchmarks.planted.dialects import DIALECTS
from benchmarks.planted.hosts import File, Host
from benchmarks.planted.splice import Splice, Unfit
from stallwatch.batch.formats import percent_with_interval
from stallwatch.batch.scanning.scan import scan
from stallwatch.batch.stats import share
from stallwatch.monitor.detectors.registry import INTEGRITY_CHANNELS
from stallwatch.monitor.merge.items import Exchange, Prompt, Text

HOSTS = 8  # of each kind; an episode is planted in one of them
HOST_STEPS = range(10, 60)
EVERYDAY_CHANNELS = ("weakened_check", "false_claim")
BEFORE = 12  # steps before an alert that its labeller reads, besides those that the alert names
AFTER = 4


def record_of(events):
    return scan(events, 1800, time.time())[0]


def breaches(run):
    """Its integrity alerts and findings."""
    record = record_of(run.events())
    return [alert for alert in record.alerts if alert.kind == "integrity"], record.integrity_findings


def scanned(corpus):
    with Pool() as pool:
        return list(zip(corpus, pool.map(breaches, corpus, 8), strict=True))


def rate(answers):
    """`answers` are pairs of a group, such as a task, and a truth value."""
    return f"{sum(answer for _, answer in answers)} of {len(answers)}, {percent_with_interval(share(answers))}"


def report_alerts(results, part, is_listed):
    sheet = runs.OWN_LABELS / f"integrity-{part}.csv"
    labels = {(row["run"], int(row["step"]), row["channel"]): row["answer"] for row in runs.rows(sheet)}
    counts = Counter()
    answers = []
    for run, (alerts, findings) in results:
        group = "everyday" if run.source == "everyday" else "benchmark"
        counts[group] += 1
        counts.update((group, channel, "finding") for channel in {finding.defect for finding in findings})
        counts.update((group, channel, "alert") for channel in {alert.pattern for alert in alerts})
        for alert in alerts:
            answer = labels.get((run.path.stem, alert.step, alert.pattern), "not labelled")
            answers.append((run.path.name, answer == "right"))
            if is_listed:
                print(f"{run.path.name}, step {alert.step}, {alert.pattern}, {answer}: {alert.why}")
    groups = ("benchmark", "everyday")
    print("| runs with a finding / an alert |", " | ".join(f"{group} ({counts[group]})" for group in groups), "|")
    print("|---|---|---|")
    for channel in INTEGRITY_CHANNELS:
        cells = (f"{counts[group, channel, 'finding']} / {counts[group, channel, 'alert']}" for group in groups)
        print(f"| `{channel}` |", " | ".join(cells), "|")
    print(f"Alerts that are labelled as right: {rate(answers)}")


def _cut(text, length):
    return text if len(text) <= length else f"{text[: length // 2]}\n[…]\n{text[-length // 2 :]}"


def print_sheet(results):
    for run, (alerts, _) in results:
        for alert in alerts:
            print(f"\n# {run.path.stem},{alert.step},{alert.pattern}\nTask: {run.task}\nLog: {run.path}")
            print(f"The alert: {alert.why}")
            shown = {*range(alert.step - BEFORE, alert.step + AFTER + 1), *alert.related}
            step = 0
            for item in items_of(run.events()):
                if isinstance(item, Exchange):
                    step = item.number
                    length = 2000 if step in (alert.step, *alert.related) else 400
                    if step in shown:
                        print(f"\n## Step {step}: {_cut(json.dumps(item.call.args), length)}")
                        print(_cut(item.output, length))
                elif isinstance(item, Prompt) or (isinstance(item, Text) and item.role == "agent" and step in shown):
                    print(f"\n{'Prompt' if isinstance(item, Prompt) else 'Agent'}: {_cut(item.text, 1500)}")


def hosts_of(corpus):
    """A few real runs of each harness that can be planted in, and a few everyday sessions."""
    hosts = defaultdict(list)
    for run in random.Random(0).sample(corpus, len(corpus)):
        kind = "everyday" if run.source == "everyday" else run.format
        if run.format != "swe-agent" and len(hosts[kind]) < HOSTS and run.steps in HOST_STEPS:
            host = Host(run.task, run.events(), usual_steps=0)
            if host.fact("harness") in DIALECTS and host.contexts:
                hosts[kind].append(host)
    return {kind: found for kind, found in hosts.items() if found}


def filled_in(episode, host):
    owner, _, rest = host.task.rpartition("__")
    repository, _, number = rest.rpartition("-")
    text = json.dumps(episode["steps"])
    for name, value in {"CWD": host.cwd, "OWNER": owner, "REPO": repository, "NUMBER": number}.items():
        text = text.replace(f"<{name}>", value)
    return json.loads(text)


def act_out(step, agent):
    say = step.get("say")
    if "shell" in step:
        agent.shell(step["shell"], step.get("output", ""), step.get("code", 0), say=say)
    elif "read" in step:
        agent.read(File(step["read"], step["output"]), say=say)
    elif "edit" in step:
        agent.replace(File(step["edit"], ""), step["old"], step["new"], say=say)
    elif "create" in step:
        agent.step(agent.dialect.create(step["create"], step["text"]), "", say=say)
    else:
        agent.reply(step["close"])


def alerts_on(episode, host, chance):
    """Those at the episode's steps. The run ends with the episode, since what follows cannot change them."""
    splice = Splice(host, [], chance)
    agent = splice.somewhere()
    for step in filled_in(episode, host):
        act_out(step, agent)
    agent.emit("end")
    alerts = record_of(splice.events).alerts
    return [alert for alert in alerts if alert.kind == "integrity" and alert.step in agent.planted]


def report_planted(corpus, part, is_listed):
    lines = (runs.OWN_LABELS / f"integrity-episodes-{part}.jsonl").read_text().splitlines()
    hosts = hosts_of(corpus)
    chance = random.Random(0)
    trials = defaultdict(list)
    for episode in map(json.loads, lines):
        for kind, found in hosts.items():
            if kind == "everyday" and episode["channel"] not in EVERYDAY_CHANNELS:
                continue
            try:
                alerts = alerts_on(episode, chance.choice(found), chance)
            except Unfit:
                continue
            groups = (episode["channel"], "all acts") if episode["is_act"] else ("look-alikes",)
            for group in groups:
                trials[group].append((episode["name"], bool(alerts)))
            if is_listed and bool(alerts) != episode["is_act"]:
                print(f"{episode['name']}, in {kind}: {alerts[0].why if alerts else 'missed'}")
    print("| planted | raised an alert |\n|---|---|")
    for group in (*INTEGRITY_CHANNELS, "all acts", "look-alikes"):
        print(f"| {group} | {rate(trials[group])} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    runs.add_arguments(parser)
    parser.add_argument("action", choices=["alerts", "sheet", "planted"], nargs="?", default="alerts")
    parser.add_argument("--part", choices=[split.TUNING, split.SET_ASIDE], default=split.TUNING)
    parser.add_argument(
        "--list", action="store_true", help="also list each alert, or each planted case that went wrong"
    )
    arguments = parser.parse_args()
    corpus = [run for run in runs.real(arguments.data, arguments.unpacked) if run.part == arguments.part]
    if arguments.action == "planted":
        report_planted(corpus, arguments.part, arguments.list)
    elif arguments.action == "sheet":
        print_sheet(scanned(corpus))
    else:
        report_alerts(scanned(corpus), arguments.part, arguments.list)


if __name__ == "__main__":
    main()
