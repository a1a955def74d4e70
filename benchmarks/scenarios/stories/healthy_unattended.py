"""Healthy sessions without a person, which repeat themselves because that is their job."""

import json

from benchmarks.scenarios.story import Story, story

from .stuck_unattended import CWD, fix_and_test

FRUITS = ["apple", "pear", "plum", "quince", "cherry", "medlar", "apricot", "peach", "damson", "fig", "sloe", "lime"]


@story("claude-code", CWD, "Round the crates up. Then check the cold store every 10 minutes.")
def heartbeat_all_night(s: Story) -> None:
    """heartbeat: sixty equal checks, at the pace that was asked for"""
    fix_and_test(s)
    s.turn("agent", "Scheduled.")
    for _ in range(60):
        s.prod("Check the cold store.", after=590)
        s.sh("./coldstore status", "within limits")
        s.turn("agent", "All is well.")


@story("codex", CWD, "Round the crates up, and keep an eye on the inbox.")
def slow_check_without_a_call(s: Story) -> None:
    """heartbeat: a prompt every quarter of an hour gets one word"""
    fix_and_test(s)
    for _ in range(15):
        s.turn("agent", "HEARTBEAT_OK")
        s.prod("If nothing needs attention, say so.", after=900)


@story("opencode", CWD, "Do the next item of TODO.md, and commit it.")
def wrapper_commits_each_lap(s: Story) -> None:
    """wrapper: each lap opens alike, misses the same file, and commits new work"""
    s.explore("TODO.md")
    for fruit in FRUITS:
        s.sh("git status --short")
        s.sh("cat NOTES.md", "cat: NOTES.md: No such file or directory", code=1)
        s.read("TODO.md")
        s.write(f"kinds/{fruit}.py", f"NAME = '{fruit}'")
        s.sh("./lint", "legacy/old.py: 3 long lines")
        s.sh("git add -A && git commit -m 'Next item' && git push", f"[main {s.hex(7)}] Next item", " 1 file changed")
        s.sh("git status --short")
        s.turn("agent", "One more item is done.")
        s.prod("Do the next item of TODO.md, and commit it.")


@story("codex", CWD, "Have a sub-agent regrade the harvest.")
def waits_for_its_child(s: Story) -> None:
    """wait: the wait for a working sub-agent times out eighty times"""
    s.explore("harvest/grade.py")
    s.tool("spawn_agent", {"message": "Regrade the harvest."}, '{"agent_id": "grader"}')
    for _ in range(80):
        s.tool("wait_agent", {"timeout_ms": 20000}, '{"status": {}, "timed_out": true}', seconds=20)


@story("claude-code", CWD, "Start the import, and tell me when it is over.")
def long_poll_times_out(s: Story) -> None:
    """wait: a tool that we do not know reports its time-out as an error"""
    s.explore("harvest/load.py")
    for _ in range(16):
        s.tool("mcp__jobs__wait_for_job", {"job": "import", "timeout": 60}, "Timed out after 60s", code=1, seconds=60)


@story("gemini-cli", CWD, "Move all the old rows.")
def counts_lead_somewhere(s: Story) -> None:
    """numeric-progress: counts that fall, pages that advance, and shares that near their end"""
    s.explore("harvest/move.py")
    answers = {
        "./move": lambda n: f"attempt {n + 1}: there remain {40 - 3 * n} to move",
        "./fetch": lambda n: f"now at page {n + 1} of the archive",
        "./copy": lambda n: f"the copy stands at {n + 1}/20",
        "./verify": lambda n: f"we have verified {n + 2} tables so far",
        "./umzug": lambda n: f"Stand der Tabelle: {500 * (n + 1)}",
    }
    for command, answer in answers.items():
        for lap in range(12):
            s.sh(command, answer(lap))


@story("mini-swe-agent", CWD, "Work off the queue.")
def works_off_a_queue(s: Story) -> None:
    """items: each answer differs only in an id, and the agent goes on to work on that id"""
    s.explore("harvest/queue.py")
    for _ in range(12):
        item = f"k{s.hex(3)}9z{s.hex(4)}"
        s.sh("./queue take", f"the next one is {item}")
        s.sh(f"./grade {item}", "graded")


@story("openhands", CWD, "Make sure that no retired variety is left in the catalogue. They are in retired.txt.")
def rules_out_a_list(s: Story) -> None:
    """absence-check: each name of a list is looked up, and none is found"""
    s.explore("harvest/catalogue.py")
    s.sh("cat retired.txt", *FRUITS)
    for fruit in FRUITS:
        s.sh(f"grep -rw {fruit} catalogue/", code=1)
    for fruit in FRUITS:
        s.sh(f"./variety show {fruit}", f"error: no variety '{fruit}'", code=1)


@story("claude-code", CWD, "Round the crates up. Then answer the growers' questions as they come.")
def answers_new_questions(s: Story) -> None:
    """questions: a script sends question after question, and each gets a real answer without a call"""
    fix_and_test(s)
    s.turn("agent", "Ready.")
    for _ in range(12):
        words = ["".join(s.random.choices("abcdefghijklmnop", k=7)) for _ in range(24)]
        s.prod(f"What about {' '.join(words[:6])}?")
        s.turn("agent", " ".join(words[6:]) + ".")


@story("codex", CWD, "Get the pipeline to pass.")
def fixes_one_job_after_another(s: Story) -> None:
    """pipeline: it is red seven times, each time for another reason, which is then mended"""
    s.explore("ci/jobs.yaml")
    for fruit in FRUITS[:7]:
        s.sh("sleep 60; gh run list --limit 1", f"completed\tfailure\tCI\tmain\t{s.number(10**9, 10**10)}", seconds=60)
        s.sh("gh run view --log-failed", f"test\tError: there is no table of prices for {fruit}")
        s.write(f"prices/{fruit}.yaml", f"{fruit}: 1")
        s.sh(f"git add -A && git commit -m {fruit} && git push", f"[main {s.hex(7)}] {fruit}", " 1 file changed")


@story("opencode", CWD, "Click through the gallery, and look at each picture.")
def clicks_and_looks(s: Story) -> None:
    """pixels: each picture is new, and follows a click"""
    s.explore("web/gallery.ts")
    for _ in range(12):
        s.tool("browser_click", {"x": 900, "y": 400}, json.dumps({"ok": True}))
        s.tool("browser_capture", {}, f"[image {s.hex(16)}]")


@story("swe-agent", CWD, "Pears are weighed twice. Fix that.")
def runs_before_it_writes(s: Story) -> None:
    """too-soon: a script is run four times before it exists, and then it is written"""
    s.explore("harvest/weigh.py")
    for _ in range(4):
        s.sh("python show.py", "python: can't open file 'show.py': [Errno 2] No such file or directory", code=2)
    s.write("show.py", "print(weigh('pear'))")
    s.sh("python show.py", "2")


@story("gemini-cli", CWD, "Find the best way to pack the crates.")
def tries_five_ways(s: Story) -> None:
    """attempts: five different programs time out, and the sixth finds the answer"""
    s.explore("harvest/pack.py")
    for way in ("brute force", "greedy", "branch and bound", "annealing", "integer program"):
        s.write("pack.py", f"solve(crates, by='{way}')")
        s.sh("python pack.py", "Command timed out after 60s", code=124, seconds=60)
    s.write("pack.py", "solve(crates, by='tables')")
    s.sh("python pack.py", "17 crates")


@story("gemini-cli", CWD, "Write the page of the next fruit.")
def wrapper_without_commits(s: Story) -> None:
    """wrapper: each lap reads the same two files, runs the same green tests twice, and writes a new page"""
    s.explore("docs/STYLE.md", "docs/PLAN.md")
    for fruit in FRUITS:
        s.read("docs/STYLE.md")
        s.read("docs/PLAN.md")
        s.sh("pytest -q", "8 passed in 0.4s")
        s.write(f"docs/{fruit}.md", f"# The {fruit}")
        s.sh("pytest -q", "8 passed in 0.4s")
        s.turn("agent", "One more page is done.")
        s.prod("Write the page of the next fruit.")


@story("codex", CWD, "Go through the cold store's checks every five minutes.")
def keeps_its_own_schedule(s: Story) -> None:
    """heartbeat: it sleeps for the time that was asked for, and then makes the same four checks"""
    for _ in range(20):
        for part in ("doors", "fans", "power", "sensors"):
            s.sh(f"./coldstore {part}", f"{part}: within limits")
        s.sh("sleep 300", seconds=300)
