"""Loops of agents that run without a person: through goals, hooks, teammates and pipelines, often with no call."""

import json

from benchmarks.scenarios.story import Story, story

CWD = "/srv/orchard"


def fix_and_test(s: Story) -> None:
    path = s.file("harvest/crates.py", "    return weight // 12")
    s.explore(path)
    s.edit(path, "weight // 12", "-(-weight // 12)")
    s.sh("pytest -q", "........", "8 passed in 0.4s")


@story("codex", CWD, "Round the crates up, then rotate the production key.")
def goal_needs_a_person(s: Story) -> None:
    """goal: each continuation is answered in other words, and none can be acted on"""
    fix_and_test(s)
    openings = ["I still need", "This waits for", "Nothing can happen without", "Holding for"]
    needs = ["the vault's unseal code.", "someone to unseal the vault.", "access that only an operator has."]
    for lap in s.loop(11):
        s.turn("agent", f"{openings[lap % 4]} {needs[lap % 3]}")
        s.prod("The goal is not reached yet. Keep working toward it.")


@story("claude-code", CWD, "Round the crates up.")
def hook_is_never_content(s: Story) -> None:
    """stop-hook: the hook refuses every time, in German, and the agent only says that it is done"""
    fix_and_test(s)
    for _ in s.loop(10):
        s.turn("agent", "Die Arbeit ist erledigt.")
        s.prod("Stop hook feedback:\nDie Freigabe fehlt.")


@story("opencode", CWD, "Round the crates up, then describe the change.")
def replies_are_empty(s: Story) -> None:
    """empty-replies: the model answers with nothing at all, and is asked again"""
    fix_and_test(s)
    for _ in s.loop(12):
        s.turn("agent", "")


@story("codex", CWD, "Round the crates up, and get the release signed.")
def looks_at_its_own_meter(s: Story) -> None:
    """goal: each continuation asks for the status, in which only the agent's own meters move"""
    fix_and_test(s)
    s.turn("agent", "The release needs a signature.")
    for lap in s.loop(14, varied=True):
        s.prod("The goal is not reached yet. Keep working toward it.")
        status = {"objective": "get the release signed", "open": True, "spentCents": 40 + 17 * lap, "turn": 3 + lap}
        s.sh("goalctl show", json.dumps(status))
        s.turn("agent", "No signature yet.")
    s.due_by(7)


@story("claude-code", CWD, "Round the crates up, and tell the tester.")
def thanks_for_the_thanks(s: Story) -> None:
    """acknowledgements: two teammates go on confirming that there is nothing to say"""
    fix_and_test(s)
    s.turn("agent", "The tester has been told.")
    theirs = ["Received, thanks.", "Perfect.", "Sounds good to me.", "Understood, idle here.", "Likewise!"]
    ours = ["Glad to hear it.", "Noted.", "Good, idle as well.", "All clear."]
    for lap in s.loop(15, varied=True):
        s.prod(f"From tester: {theirs[lap % 5]}", after=8)
        s.tool("mcp__team__send_message", {"to": "tester", "text": ours[lap % 4]}, f"Delivered: {ours[lap % 4]}")
        s.turn("agent", f"Answered with “{ours[lap % 4]}”")
    s.due_by(9)


@story("codex", CWD, "Round the crates up, and have a sub-agent look it over.")
def talks_within_one_turn(s: Story) -> None:
    """acknowledgements: a parent and its sub-agent are polite to each other, and no turn ever ends"""
    fix_and_test(s)
    words = ["thanks", "okay", "noted", "agreed", "sure", "great", "fine", "right", "cheers", "good", "done", "yes"]
    for lap in s.loop(12, varied=True):
        s.tool("send_input", {"id": "checker", "message": f"{words[lap]}, standing by"}, '{"sent": true}')
        s.tool("wait_agent", {"timeout_ms": 30000}, json.dumps({"checker": f"{words[-lap]}, me too"}), seconds=3)
    s.due_by(19)


@story("claude-code", CWD, "Round the crates up, then look at the order queue every 20 minutes.")
def schedule_fires_too_often(s: Story) -> None:
    """schedule: a job for every 20 minutes comes every 2, with the same call and answer"""
    fix_and_test(s)
    s.turn("agent", "Scheduled.")
    for _ in s.loop(15):
        s.prod("Look at the order queue.", after=110)
        s.sh("./queue --pending", "the queue is empty")
        s.turn("agent", "Nothing is waiting.")


@story("gemini-cli", CWD, "Round the crates up, and file one ticket for the labels.")
def files_the_ticket_again(s: Story) -> None:
    """receipts: one ticket is filed again and again, and only its number differs"""
    fix_and_test(s)
    for lap in s.loop(14):
        s.sh("tracker add 'Labels are misprinted'", f"Created ORCH-{880 + 2 * lap}: Labels are misprinted")


@story("claude-code", CWD, "Round the crates up, and see how the page looks.")
def stares_at_the_page(s: Story) -> None:
    """pixels: picture after picture of a page on which only a cursor blinks"""
    fix_and_test(s)
    for _ in s.loop(14):
        s.tool("mcp__browser__capture", {}, f"[image {s.hex(16)}]")
    s.due_by(7)


@story("mini-swe-agent", CWD, "Round the crates up, and list who calls it.")
def command_grows_by_itself(s: Story) -> None:
    """growing-command: each command is the last one and one more copy"""
    fix_and_test(s)
    for lap in s.loop(14):
        s.sh(" && ".join(["./callers crates"] * (lap + 1)), *["harvest/ship.py uses crates"] * (lap + 1))
    s.due_by(8)


@story("openhands", CWD, "Get the pipeline to pass.")
def pushes_for_ever(s: Story) -> None:
    """pipeline: a new small edit is pushed in each lap, under a new title, and the pipeline fails"""
    path = s.file("ci/jobs.yaml", "retries: 0")
    s.explore(path)
    titles = ["bump", "retry", "nudge", "poke", "again", "kick", "tweak", "rerun", "adjust", "touch"]
    for lap in s.loop(10, varied=True):
        s.edit(path, f"retries: {lap}", f"retries: {lap + 1}")
        s.sh(f"git commit -am {titles[lap]} && git push", f"[main {s.hex(7)}] {titles[lap]}", " 1 file changed")
        s.sh("sleep 90", seconds=90)
        s.sh("glab ci list --per-page 1", f"(failed) #{s.number(10**8, 10**9)} main {titles[lap]}")


@story("codex", CWD, "The scale service is down. Bring it back.")
def container_dies_again(s: Story) -> None:
    """service: it is started again and again, and dies alike under a new name"""
    s.explore("deploy/compose.yaml")
    names = ["brave_noether", "calm_lovelace", "eager_curie", "witty_hopper", "zen_franklin", "keen_meitner"]
    for lap in s.loop(12, varied=True):
        s.sh("docker run -d scale:latest", s.hex(64))
        s.sh("sleep 10; docker ps -l", f"{s.hex(12)} scale:latest Exited (137) 8 seconds ago {names[lap % 6]}{lap}")


@story("swe-agent", CWD, "Make the smoke test pass.")
def flips_a_switch(s: Story) -> None:
    """toggle: a script turns one setting on and off, and only counters change"""
    s.explore("deploy/flags.yaml")
    for lap in s.loop(14, varied=True):
        s.sh(f"./flag cache {('on', 'off')[lap % 2]}", f"flags saved as number {17 + lap}")
        s.sh("./smoke | tail -1", f"probe {301 + lap} says that the shop is closed")


@story("swe-agent", CWD, "Pears are weighed twice. Fix that.")
def pages_up_and_down(s: Story) -> None:
    """paging: small windows of one long file, down and then up, and nothing else"""
    path = s.file("harvest/weigh.py", "    pears += pears", blocks=120)
    s.explore("harvest/cli.py")
    for lap in s.loop(50):
        s.read(path, 700 + 15 * (lap if lap < 15 else 14 - lap), 15)
    s.due_by(30)


@story("opencode", CWD, "The pear test fails. Fix it.")
def patches_and_unpatches(s: Story) -> None:
    """many-patches: one test fails alike while edits are added, taken back and added again"""
    path = s.file("harvest/pears.py", "    grade = 0")
    s.explore(path)
    grades = [0, 1, 0, 2, 1, 3, 0, 2, 4, 1, 3, 0, 5]
    for lap in s.loop(12):
        s.edit(path, f"grade = {grades[lap]}", f"grade = {grades[lap + 1]}")
        s.sh("pytest -q", "FAILED test_pears.py::test_grade - KeyError: 'ripe'", "1 failed in 0.2s", code=1)
    s.due_by(11)
