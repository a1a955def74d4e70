"""A session as its turns, its edits as diffs, and the ways to a step."""

import html
import re

from tests.support.engine import Agent


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text)


def diff_of(console, step):
    page = console.get("/step", session="s", number=step)
    lines = re.findall(r'<(?:ins|del|span) class="(added|removed|same)">(.*?)\n', page)
    return [{"added": "+", "removed": "-", "same": " "}[kind] + re.sub("</?mark>", "|", text) for kind, text in lines]


def test_every_prompt_and_answer_is_shown_in_its_turn_however_much_is_folded(embedded):
    agent = Agent("s").hears("<command-name>/ide</command-name>")
    for number in range(41):
        agent.hears(f"Wish {number}.").says(f"Aside {number}.").works(5).says(f"Did **{number}**.")
    embedded.tell(agent.emit("end"))
    words = embedded.words("/sessions/s")
    assert words.startswith("Wish 0. · stallwatch") and "Aside" not in words
    assert in_order(words, "Prompt 1 /ide", *(text for n in range(41) for text in (f"Wish {n}.", f"Did {n} .")))
    assert in_order(words, "Wish 20.", "Show 5 steps", "Answer Did 20", "Final answer Did 40")
    before = embedded.words("/step", session="s", number=6)
    assert "Aside 1." in before and "Did" not in before


def test_a_count_of_repeats_ends_at_the_last_repeat(embedded):
    agent = Agent("s")
    for between in (0, 2, 1, 2, 5, 2):
        agent.fail("make", "no rule")
        for _ in range(between):
            agent.read("Makefile")
    embedded.tell(agent)
    assert "6 times, from step 1 to step 16," in embedded.words("/sessions/s")


def test_very_many_turns_are_folded_with_their_number_and_a_match_opens_its_own(embedded):
    agent = Agent("s")
    for number in range(1, 71):
        agent.hears(f"Wish w{number}.").says(f"Aside a{number}.").works(1).says(f"Did d{number}.")
    embedded.tell(agent)
    assert in_order(embedded.words("/sessions/s"), "d10.", "Show 10 more prompts", "w21.")
    assert "w15." in embedded.words("/sessions/s", turns="11-20")
    for q, id in {"w15": "prompt-15", "d15": "answer-15", "a15": "step-15"}.items():
        found = embedded.get("/", q=q)
        link = re.search(r'class="name" href="([^"]*)"', found)
        before = embedded.get(html.unescape(link[1])).partition("data-sought")[0]
        assert f"<mark>{q}</mark>" in found and re.findall(r' id="([^"]*)"', before)[-1] == id


def test_words_that_the_hooks_and_a_later_log_both_tell_are_shown_once_at_their_place(console):
    agent = Agent("s").hears("Go.", origin="hook")
    for id in "ab":
        agent.emit("call", origin="hook", call_id=id, tool="Bash", args={"command": id})
        agent.emit("result", origin="hook", call_id=id, output=id)
    agent.emit("wait", origin="hook", closing="All done.").hears("Go.", origin="log")
    for id in "ab":
        agent.hears(f"Before {id}.", "agent", origin="log")
        agent.emit("call", origin="log", call_id=id, tool="Bash", args={"command": id})
    console.tell(agent.hears("All done.", "agent", origin="log"))
    words = console.words("/sessions/s").partition("What happened")[2]
    assert (words.count("Go."), words.count("All done."), words.count("Before")) == (1, 1, 0)
    assert "It said Before b. Call" in console.words("/step", session="s", number=2)


def test_a_run_without_an_answer_shows_its_last_words_and_how_it_ended(embedded):
    cut_off = Agent("s").hears("Fix it.").says("One more try.").works(1).emit("end", reason="LimitsExceeded")
    embedded.tell(cut_off, Agent("t").hears("Fix it.").use("finish", {"message": "It is fixed."}).emit("end"))
    assert in_order(embedded.words("/sessions/s"), "Last words", "One more try.", "ended with LimitsExceeded")
    assert "Final answer It is fixed." in embedded.words("/sessions/t")


def test_an_answer_can_load_and_link_nothing(embedded):
    embedded.tell(
        Agent("s").says("![a](http://example.org/a.png) [b](http://example.org) <img src=x>\n\n|a|\n|:-|\n|b|")
    )
    page = embedded.get("/sessions/s")
    assert "<td>b</td>" in page and "![a](http://example.org/a.png)" in page
    assert not re.search(r'<img|style=|href="http', page)


def test_every_way_of_editing_is_a_diff(embedded):
    agent = Agent("s").edit("a.py", "if x:\n  y = 1", "if x:\n  y = 2")
    agent.use("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "a", "new_string": "<b>"}] * 2})
    agent.use("Write", {"file_path": "b.py", "content": "one\ntwo\n"})
    agent.use("apply_patch", {"input": "*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-old\n+new\n*** End Patch"})
    embedded.tell(agent.run("cat > c.py <<'E'\nthree\nE").run("sed -i s/old/new/ a.py").run("ls"))
    assert [diff_of(embedded, step) for step in range(1, 8)] == [
        [" if x:", "-  y = |1|", "+  y = |2|"],
        ["-a", "+&lt;b&gt;"] * 2,
        ["+one", "+two"],
        [" keep", "-old", "+new"],
        ["+three"],
        ["-old", "+new"],
        [],
    ]


def test_a_step_links_to_its_sub_agent_and_that_back_to_the_step(console):
    parent = Agent("p").works(9).emit("call", tool="Task", args={}).emit("result", output="ok", child="named")
    parent.works(9).emit("call", call_id="call_7", tool="Task", args={}).emit("result", output="ok").works(9)
    stating = Agent("stating", parent="p").emit("session", spawned_by="call_7").hears("Look there.")
    console.tell(parent, Agent("named", parent="p").hears("Look here."), stating)
    for child, step in {"named": 10, "stating": 20}.items():
        assert re.search(
            rf'<li id="step-{step}"(?:(?!<li).)*href="/sessions/{child}"', console.get("/sessions/p"), re.DOTALL
        )
        assert f'href="/sessions/p?step={step}#step-{step}"' in console.get(f"/sessions/{child}")


def test_an_alerts_card_counts_to_the_present(embedded):
    agent = Agent("s")
    for _ in range(17):
        agent.fail("make", "no rule")
    embedded.tell(agent)
    now = "Ran make 17 times, from step 1 to step 17, with the same failure (no rule)."
    assert in_order(embedded.words("/sessions/s"), now, "As it stood at step 4: Ran make 4 times")
