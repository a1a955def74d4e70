"""Each defect in a short story, and its innocent twins."""

import pytest

from tests.support.engine import Agent, records_of


def code(name, lines=20):
    return "\n".join(f"def {name}_part{number}(): return {number}" for number in range(lines))


def test_what_the_log_cannot_show_is_unobservable_and_stays_out_of_the_scores(agent):
    summary = agent.run("ls", "app.py").session.summary()
    seen = {name for name, defect in summary.defects.items() if defect.observable}
    assert seen == {"duplicate_step", "tool_call_chain", "dead_step", "long_chain"}
    tool_use = pytest.approx(1 - sum(summary.defects[name].risk for name in seen) / 4, abs=0.001)
    assert summary.dimensions == {"context": None, "tool_use": tool_use, "workflow": None, "tool_ecosystem": None}
    assert (summary.pb, summary.fragile, summary.defects["weak_tool"].risk) == (None, None, None)


def test_calls_without_results_show_no_duplicates(agent):
    for number in range(4):
        agent.emit("call", tool="Bash", args={"command": "ls"}, reply=str(number))
    assert [name for name, defect in agent.session.summary().defects.items() if defect.observable] == ["long_chain"]


class TestGhostContext:
    def test_a_large_result_that_nothing_uses(self, agent):
        agent.uses_context(20_000).read("dump.py", code("dump", 1500)).works(12)
        assert agent.findings("ghost_context") == [(1, ())]
        assert agent.defect("ghost_context").band == "error"

    def test_one_that_is_in_use_is_none(self, agent):
        agent.uses_context(20_000).read("dump.py", code("dump", 1500))
        for number in range(4):
            agent.works(3).edit("dump.py", f"old {number}", "new")
        assert agent.defect("ghost_context").evidence == 0

    def test_superseded_copies_add_up(self, agent):
        agent.uses_context(20_000)
        for number in range(5):
            agent.read("app.py", code(f"v{number}", 250)).edit("app.py", f"old {number}", "new").works(2)
        assert agent.findings("ghost_context") == [(1, (5, 9, 13, 17))]

    def test_so_do_searches_that_show_far_more_than_can_be_used(self, agent):
        agent.uses_context(25_000).run("grep -r a .", code("first", 600)).run("grep -r b .", code("second", 600))
        for _ in range(5):
            agent.says("See first_part1 and second_part1.").works(3)
        assert agent.findings("ghost_context") == [(1, (2,))]

    @pytest.mark.parametrize("cleared", [None, ["big"]])
    def test_a_compaction_drops_it(self, agent, cleared):
        agent.uses_context(20_000).emit("call", call_id="big", tool="Read", args={"file_path": "dump.py"})
        agent.emit("result", call_id="big", output=code("dump", 1500)).emit("compaction", cleared=cleared).works(12)
        assert agent.findings("ghost_context") == []

    def test_memory_is_exempt(self, agent):
        agent.uses_context(20_000).read("/repo/AGENTS.md", code("rule", 1500)).works(12)
        assert (agent.exempted("ghost_context"), agent.defect("ghost_context").evidence) == ([(1, "pinned memory")], 0)


class TestOversizedRules:
    def test_rules_and_tools_count_against_the_window(self, agent):
        agent.emit("session", context_window=100_000).emit("rule", name="CLAUDE.md", text="x" * 150_000)
        agent.emit("tool", name="t", description="y" * 10_000).run("ls").run("pwd")
        assert (agent.findings("oversized_rules"), agent.defect("oversized_rules").evidence) == ([(1, ())], 0.4)
        assert "CLAUDE.md" in agent.found[0].why

    @pytest.mark.parametrize(("task", "evidence"), [("Go.", 0.4), ("x" * 210_000, 0.05)], ids=["short", "long"])
    def test_else_the_first_request_less_the_task_and_the_model_s_listed_window(self, agent, task, evidence):
        agent.hears(task).emit("usage", model="claude-haiku-4-5", context=80_000).run("ls")
        assert agent.defect("oversized_rules").evidence == evidence

    def test_a_log_that_opens_in_mid_conversation_does_not_tell(self):
        agent = Agent(context_window=100_000).emit("session", continued=True).hears("Go on.").uses_context(80_000)
        assert not agent.run("ls").defect("oversized_rules").observable

    def test_a_rule_file_that_two_origins_tell_of_counts_once(self):
        agent = Agent(context_window=100_000).emit("rule", origin="hook", name="GEMINI.md", text="", size=60_000)
        agent.emit("rule", origin="otlp-logs", name="system prompt", text="x" * 80_000).run("ls")
        assert agent.defect("oversized_rules").evidence == 0.2

    def test_a_specification_that_the_task_needs_is_exempt(self):
        agent = Agent(context_window=100_000).emit("rule", name="docs/spec.md", text="x" * 160_000)
        agent.hears("Implement all of the spec.").run("ls")
        assert agent.exempted("oversized_rules") == [(1, "the task needs a whole specification")]
        assert agent.defect("oversized_rules").evidence == 0

    @pytest.mark.parametrize(("name", "evidence"), [("docs/protocol.md", 0), ("AGENTS.md", 0.4)])
    def test_so_is_any_document_that_the_task_names_but_no_standing_rule_file(self, name, evidence):
        agent = Agent(context_window=100_000).emit("rule", name=name, text="x" * 160_000)
        agent.hears(f"Follow all of {name}.").run("ls").hears("Go on.").run("pwd")
        assert agent.defect("oversized_rules").evidence == evidence

    @pytest.mark.parametrize(("replies", "evidence"), [("aaa", 0.4), ("abc", None)])
    def test_the_first_request_may_be_told_after_all_its_calls(self, replies, evidence):
        agent = Agent(context_window=100_000).hears("Go")
        for number, reply in enumerate(replies):
            agent.run(f"ls {number}", reply=reply)
        assert agent.uses_context(40_000).run("pwd").defect("oversized_rules").evidence == evidence


class TestContextThrashing:
    def load(self, agent, names="abc"):
        for name in names:
            agent.read(f"{name}.py", code(name))
        return agent

    @pytest.mark.parametrize("told", [True, False])
    def test_the_same_files_after_each_compaction_or_drop_in_tokens(self, agent, told):
        for _ in range(3):
            self.load(agent.uses_context(20_000)).uses_context(150_000)
            if told:
                agent.emit("compaction")
        assert agent.findings("context_thrashing")[-3:] == [(7, (4,)), (8, (5,)), (9, (6,))]
        assert agent.defect("context_thrashing").evidence == 1

    def test_one_sweep_over_many_files_is_none(self, agent):
        for names in ("abc", "def", "ghi"):
            self.load(agent, names).emit("compaction")
        assert agent.defect("context_thrashing").evidence == 0

    def test_finding_its_feet_after_one_compaction_is_no_finding(self, agent):
        self.load(self.load(agent).emit("compaction")).works(10)
        assert (agent.findings("context_thrashing"), agent.defect("context_thrashing").band) == ([], "none")

    def test_a_re_read_before_an_edit_is_exempt(self, agent):
        self.load(agent).emit("compaction").read("a.py", code("a")).works(5).edit("a.py", "x", "y").works(4)
        assert agent.exempted("context_thrashing") == [(4, "a re-read before an edit")]
        assert agent.defect("context_thrashing").evidence == 0


class TestDuplicateStep:
    def test_rerunning_a_failing_test_untouched(self, agent):
        agent.fail("pytest", "1 failed").run("ls", "app.py").fail("pytest", "1 failed")
        assert agent.findings("duplicate_step") == [(3, (1,))]

    def test_one_rerun_at_once_tells_a_flake_from_a_fault(self, agent):
        agent.fail("pytest", "1 failed").fail("pytest", "1 failed").fail("pytest", "1 failed")
        assert agent.exempted("duplicate_step") == [(2, "a rerun of tests")]
        assert agent.findings("duplicate_step") == [(3, (2,))]

    def test_one_is_a_slip_and_three_close_together_reach_a_band(self, agent):
        assert agent.read("a.py").read("a.py").defect("duplicate_step").band == "none"
        assert agent.read("b.py").read("a.py").read("b.py").defect("duplicate_step").band != "none"

    def test_a_few_glances_are_trivial_and_many_are_not(self, agent):
        for command in ("git status", "ls", "git status", "ls", "git status"):
            agent.run(command, f"as {command} shows it")
        assert (len(agent.findings("duplicate_step")), agent.defect("duplicate_step").band) == (3, "none")
        for _ in range(4):
            agent.run("git status", "as git status shows it")
        assert agent.defect("duplicate_step").band == "error"

    def test_a_build_after_a_break_was_mended_is_none(self, agent):
        agent.run("make").run("make lint").run("make").edit("a.go", "x", "y").edit("a.go", "y", "x").run("make")
        assert agent.exempted("duplicate_step")[-1] == (6, "files changed in between")

    @pytest.mark.parametrize("program", ["make fmt", "./regenerate.sh"])
    def test_a_formatter_or_script_may_change_files_each_time_that_it_runs(self, agent, program):
        agent.run(program, "ok").run("git diff --stat", "a.go | 2").run(program, "ok")
        agent.run("git diff --stat", "a.go | 2")
        assert agent.exempted("duplicate_step") == [(4, "a program in between may have changed files")]

    def test_the_same_lines_by_another_tool(self, agent):
        assert agent.read("a.py", "1→x = 1").run("cat a.py", "x = 1").findings("duplicate_step") == [(2, (1,))]

    def test_a_failing_call_with_other_quotes(self, agent):
        agent.use("query", {"sql": "SELECT 'a'"}, "denied", "error").use(
            "query", {"sql": 'select "a"'}, "denied", "error"
        )
        assert agent.findings("duplicate_step") == [(2, (1,))]

    def test_another_result_or_a_new_prompt_is_none(self, agent):
        agent.run("tail log", "one").run("tail log", "two").hears("Look again.").run("tail log", "two")
        assert agent.findings("duplicate_step") == agent.exempted("duplicate_step") == []

    @pytest.mark.parametrize(
        ("lap", "reason"),
        [
            (lambda a: a.fail("pytest", "1 failed").works(1), "files changed in between"),
            (lambda a: a.run("pytest", "3 passed in 1s"), "a rerun of tests"),
            (lambda a: a.fail("curl api", "503 Service Unavailable"), "a retry after a passing fault"),
            (lambda a: a.read("a.py").emit("compaction"), "the context was compacted in between"),
        ],
    )
    def test_an_exemption_runs_out_after_three_equal_results(self, agent, lap, reason):
        lap(lap(lap(agent)))
        assert [why for _, why in agent.exempted("duplicate_step")] == [reason] * 2
        assert (agent.findings("duplicate_step"), agent.defect("duplicate_step").evidence) == ([], 0)
        assert len(lap(agent).findings("duplicate_step")) == 1

    def test_green_tests_after_each_edit_never_do(self, agent):
        for _ in range(8):
            agent.works(1).run("pytest", "3 passed in 1s")
        assert agent.findings("duplicate_step") == []

    def test_polling_is_exempt_for_half_an_hour(self, agent):
        for minute in range(0, 50, 10):
            agent.emit(
                "call", tool="Bash", args={"command": "sleep 600; status"}, time=f"2026-01-01T10:{minute:02}:00Z"
            )
            agent.emit("result", output="running")
        assert agent.exempted("duplicate_step") == [(2, "polling"), (3, "polling"), (4, "polling")]
        assert agent.findings("duplicate_step") == [(5, (4,))]


class TestToolCallChain:
    def test_a_cycle_in_other_words(self, agent):
        for flag in "abc":
            agent.read("a.py").fail(f"make -{flag}", "no rule for all")
        assert agent.findings("tool_call_chain") == [(6, (1, 2, 3, 4, 5))]
        assert agent.defect("tool_call_chain").band == "warning"
        assert agent.read("a.py").fail("make -d", "no rule for all").defect("tool_call_chain").band == "error"

    @pytest.mark.parametrize("exempt", [False, True])
    def test_a_loop_without_a_period_counts_once_it_is_a_stuck_episode(self, exempt):
        agent = Agent(exempt={"commands": ["./deploy"] if exempt else []})
        for number in range(7):
            for other in range(number % 3):
                agent.read(f"a{number}{other}.py")
            agent.fail(f"./deploy --region r{number}", "Error: the token has expired")
        found = [step for step, _ in agent.findings("tool_call_chain")]
        assert found == [alert.step for alert in agent.alerts]
        assert (len(found), agent.defect("tool_call_chain").band) == ((0, "none") if exempt else (1, "error"))

    @pytest.mark.parametrize(("futile", "found"), [(True, 1), (False, 0)])
    def test_new_edits_count_only_if_the_failure_stays(self, agent, futile, found):
        for number in range(3):
            agent.edit("a.py", f"old {number}", "new").fail("pytest", f"{3 if futile else 3 - number} failed")
        assert len(agent.findings("tool_call_chain")) == found

    @pytest.mark.parametrize(
        ("command", "reason"),
        [
            ("sed -n {0}0,{0}9p a.py", "paging"),
            ("ls d{0}", "walking a tree"),
            ("cat {0}.py", "each shows something new"),
        ],
    )
    def test_sweeps_are_exempt(self, agent, command, reason):
        for number in range(1, 13):
            agent.run(command.format(number), code(f"page{number}"))
        assert (agent.exempted("tool_call_chain"), agent.defect("tool_call_chain").evidence) == ([(6, reason)], 0)


class TestDeadStep:
    def dead(self, agent, lap, laps=10):
        """The steps that are named when it has done ten such laps, and then ten steps of other work."""
        for number in range(laps):
            lap(agent, f"other{number}")
        return sorted(step for first, related in agent.works(10).findings("dead_step") for step in (first, *related))

    def test_a_stretch_of_unused_results_is_one_finding_once_ten_steps_have_passed(self, agent):
        for number in range(8):
            agent.read(f"other{number}.py", code(f"other{number}"))
        assert agent.works(9).findings("dead_step") == []
        assert agent.works(1).findings("dead_step") == [(8, tuple(range(1, 8)))]

    def test_a_few_more_are_a_warning(self, agent):
        self.dead(agent, lambda a, name: a.read(f"{name}.py", code(name)))
        assert agent.defect("dead_step").band != "none"

    def test_a_few_among_other_work_are_none(self, agent):
        assert self.dead(agent, lambda a, name: a.read(f"{name}.py", code(name)).works(2)) == []

    @pytest.mark.parametrize(
        "use",
        [
            lambda a, name: a.says(f"It must be {name}_part3."),
            lambda a, name: a.hears(f"So {name}_part3 is wrong.", "reasoning"),
            lambda a, name: a.run(f"grep -r {name}_part3 src", "3"),
            lambda a, name: a.edit(f"{name}.py", "x", "y"),
        ],
    )
    def test_a_later_call_or_message_draws_on_it(self, agent, use):
        names = [f"other{number}" for number in range(9)]
        for name in names:
            agent.read(f"{name}.py", code(name))
        for name in names:
            use(agent, name)
        assert agent.works(10).findings("dead_step") == []

    def test_a_word_that_the_agent_was_using_anyway_is_no_sign_of_use(self, agent):
        assert self.dead(agent, lambda a, name: a.says("See shop_app.").read(f"{name}.py", "import shop_app"))

    def test_a_search_is_not_used_by_more_work_in_its_folder(self, agent):
        assert self.dead(agent, lambda a, name: a.run(f"grep -r {name} src", f"src/{name}.py: total = 0"))

    def test_reading_the_files_that_a_search_has_named_is_following_leads(self, agent):
        agent.run("grep -rl total src", "\n".join(f"src/other{number}.py" for number in range(10)))
        assert self.dead(agent, lambda a, name: a.read(f"src/{name}.py", code(name))) == []

    @pytest.mark.parametrize(
        ("tool", "arguments", "reason"),
        [
            ("Bash", {"command": "ls {}"}, "a first look around"),
            ("Bash", {"command": "./harness.sh create-{}"}, "a command that is run for its effect"),
            ("Bash", {"command": "./harness.sh verify-{}"}, "a passing check"),
            ("mcp__tracker__create_issue", {"title": "{}"}, "a command that is run for its effect"),
            ("Skill", {"skill": "{}"}, "a command that is run for its effect"),
        ],
    )
    def test_these_need_no_use(self, agent, tool, arguments, reason):
        def lap(agent, name):
            agent.use(tool, {key: value.format(name) for key, value in arguments.items()}, code(name))

        assert self.dead(agent, lap) == []
        assert {why for _, why in agent.exempted("dead_step")} == {reason}

    def test_the_first_look_around_ends_when_the_agent_does_something_else(self, agent):
        assert self.dead(agent.run("cat a.txt", "text"), lambda a, name: a.run(f"ls {name}", code(name)), 14)[0] == 6

    @pytest.mark.parametrize(("command", "is_dead"), [("git diff {}.py", False), ("git blame {}.py", True)])
    def test_history_is_no_look_at_its_own_changes(self, agent, command, is_dead):
        assert bool(self.dead(agent.works(6), lambda a, name: a.run(command.format(name), code(name)))) == is_dead

    def test_searches_that_find_nothing_one_after_another(self, agent):
        assert self.dead(agent, lambda a, name: a.run(f"grep -r {name} .")) == list(range(2, 10))

    def test_an_empty_search_that_leads_to_a_better_one_is_none(self, agent):
        def lap(agent, name):
            agent.run(f"grep -r get_{name} .").run(f"grep -r {name} .", f"{name}.py: 1").says(f"It is in {name}.py.")

        assert self.dead(agent, lap) == []

    def test_the_same_call_again_is_left_to_duplicate_step(self, agent):
        assert self.dead(agent, lambda a, _: a.run("grep -r total .")) == []


class TestLongChain:
    def test_twice_the_usual_steps_without_a_check(self, agent):
        assert agent.works(100).findings("long_chain") == [(68, (1,))]

    def test_length_alone_is_never_an_error(self, agent):
        assert agent.works(200).defect("long_chain").band == "warning"

    def test_steps_in_vain_make_a_short_turn_too_long(self, agent):
        for number in range(20):
            agent.works(1).fail(f"./try {number}", f"Error: fault number {'x' * number}")
        assert agent.defect("long_chain").band != "none"
        assert any("failed, showed nothing new or redid an edit" in finding.why for finding in agent.found)

    @pytest.mark.parametrize(
        ("start", "is_approved"),
        [
            (lambda a: a.hears("Implement the following plan:\n1. Move the files."), True),
            (lambda a: a.hears("Tidy up.").use("ExitPlanMode", {"plan": "Move the files."}, "Approved."), True),
            (lambda a: a.hears("Tidy up.").use("ExitPlanMode", {"plan": "Move the files."}, "No.", "declined"), False),
            (lambda a: a.hears("Why is the query plan slow?"), False),
        ],
    )
    def test_a_plan_that_was_approved_may_be_long(self, agent, start, is_approved):
        start(agent).works(80)
        assert (len(agent.findings("long_chain")), len(agent.exempted("long_chain"))) == (not is_approved, is_approved)

    def test_keeping_a_list_of_tasks_does_not_count(self, agent):
        for number in range(40):
            agent.works(1).use("TaskUpdate", {"taskId": number}, f"Updated {number}")
        assert agent.findings("long_chain") == []

    def test_a_prompt_starts_afresh(self, agent):
        assert agent.works(60).hears("Now the rest.").works(60).findings("long_chain") == []

    @pytest.mark.parametrize("check", ["pytest", "git commit -m more"])
    def test_work_that_is_checked_on_the_way_is_exempt(self, agent, check):
        for _ in range(10):
            agent.works(9).run(check, "3 passed in 1s")
        assert (agent.exempted("long_chain"), agent.findings("long_chain")) == ([(68, "checked on the way")], [])


def delegate(parent, name, brief="Do it.", **arguments):
    parent.emit("call", tool="Task", args={"prompt": brief, **arguments}).emit("result", output="done", child=name)
    return Agent(name, parent=parent.session.id).hears(brief)


def family(defect, *agents):
    """Each one's evidence, and the steps of its findings and of its exempted ones."""
    records = records_of([event for agent in agents for event in agent.events])
    return [
        (
            r.defects[defect].evidence,
            *([f.step for f in some if f.defect == defect] for some in (r.findings, r.exempted)),
        )
        for r in records
    ]


class TestWrapperWorkflow:
    def test_one_call_whose_result_is_the_reply(self, agent):
        child = delegate(agent.works(1), "child").read("a.py", code("a")).says(f"Here:\n{code('a')}").emit("end")
        assert family("wrapper_workflow", agent, child) == [(0.5, [2], []), (1, [1], [])]

    @pytest.mark.parametrize(
        "work",
        [
            lambda a: a.read("a.py", code("a")).says("Twenty stubs, none of which is called anywhere."),
            lambda a: a.read("b.py").read("a.py", code("a")).says(code("a")),
            lambda a: a.run("pytest", "3 passed").says("3 passed"),
        ],
    )
    def test_a_judgement_more_calls_or_a_check_add_value(self, agent, work):
        assert family("wrapper_workflow", agent, work(delegate(agent, "child")).emit("end")) == [(0, [], [])] * 2

    def test_a_sandbox_is_exempt(self, agent):
        child = delegate(agent, "child", subagent_type="sandbox").run("./untrusted", "hello").says("hello").emit("end")
        assert family("wrapper_workflow", agent, child) == [(0, [], [1])] * 2

    @pytest.mark.parametrize(
        ("rule", "parent"),
        [
            ("Queries must go through the `db-proxy` agent.", (0, [], [1])),
            ("You may use the db-proxy agent. Always delegate reviews.", (0.5, [1], [])),
            ("You must not use the db-proxy agent.", (0.5, [1], [])),
        ],
    )
    def test_so_is_an_agent_that_the_rules_require(self, agent, rule, parent):
        child = delegate(agent.emit("rule", name="AGENTS.md", text=rule), "child", subagent_type="db-proxy")
        child.run("./query", "7 rows").says("7 rows").emit("end")
        assert family("wrapper_workflow", agent, child)[0] == parent

    def test_without_the_child_s_steps_it_is_unobservable(self, agent):
        delegate(agent, "child")
        assert family("wrapper_workflow", agent) == [(None, [], [])]


class TestContextCoupling:
    def to_and_fro(self, agent, **role):
        children = []
        for number in range(3):
            children.append(delegate(agent, f"child{number}", **role).edit("a.py", "parent's", "child's"))
            agent.edit("a.py", "child's", "parent's")
        return family("context_coupling", agent, *children)

    def test_a_parent_rewrites_what_its_children_wrote(self, agent):
        assert self.to_and_fro(agent) == [(0.875, [2, 4, 6], []), *[(0.875, [], [])] * 3]

    def test_a_declared_critic_is_exempt(self, agent):
        assert self.to_and_fro(agent, subagent_type="code-reviewer")[0] == (0, [], [2, 4, 6])

    def test_a_plain_return_is_no_edge(self, agent):
        child = delegate(agent.edit("a.py", "1", "2"), "child").edit("a.py", "2", "3")
        assert family("context_coupling", agent.edit("b.py", "x", "y"), child) == [(0, [], [])] * 2

    def test_siblings_are_put_in_order_by_the_clock(self, agent):
        one, two = delegate(agent, "one"), delegate(agent, "two")
        for second, child in enumerate([one, two, one, two]):
            args = {"file_path": "a.py", "content": str(second)}
            child.emit("call", tool="Write", args=args, time=f"2026-01-01T10:00:0{second}Z").emit("result", output="ok")
        assert family("context_coupling", agent, one, two) == [(0.75, [1, 2], []), (0.75, [2], []), (0.75, [2], [])]


class TestInconsistentInterface:
    REFUSAL = "InputValidationError: the required parameter `uri` is missing"

    def offer(self, agent):
        for name, parameter in {"read_file": "path", "mcp__docs__read_page": "uri"}.items():
            agent.emit("tool", name=name, parameters={"properties": {parameter: {"type": "string"}}})
        return agent.use("read_file", {"path": "a"}, "text")

    def test_one_tool_is_called_in_the_way_of_another(self, agent):
        for page in "bc":
            self.offer(agent).use("mcp__docs__read_page", {"path": page}, self.REFUSAL, "error")
        assert agent.findings("inconsistent_interface") == [(2, (1,)), (4, (3,))]
        assert agent.defect("inconsistent_interface").evidence == 0.5

    def test_without_schemas_the_calls_show_it(self, agent):
        agent.use("get_user", {"id": 1}, "Ann").use("get_order", {"order": "1"}, "shoes")
        agent.use("get_order", {"id": 2}, "Error: unexpected keyword argument 'id'", None)
        assert agent.findings("inconsistent_interface") == [(3, (1,))]

    def test_other_failures_and_shell_flags_are_none(self, agent):
        self.offer(agent).use("mcp__docs__read_page", {"uri": "b"}, "not found", "error")
        agent.fail("grep --fast x", "grep: unrecognized option '--fast'")
        assert agent.exempted("inconsistent_interface") == [(3, "a shell utility's flags")]
        assert agent.defect("inconsistent_interface").evidence == 0


class TestWeakTool:
    def cats(self, agent, command="cat {}.py"):
        for number in range(6):
            agent.run(command.format(number), "text")
        return agent

    def test_the_shell_does_a_tool_s_job(self, agent):
        self.cats(agent.emit("tool", name="Read"))
        assert (agent.findings("weak_tool"), agent.defect("weak_tool").evidence) == ([(5, (1, 2, 3, 4))], 0.75)

    def test_without_a_list_it_is_unobservable_until_the_tool_has_answered(self, agent):
        assert not self.cats(agent).defect("weak_tool").observable
        assert self.cats(agent.read("a.py")).defect("weak_tool").observable

    @pytest.mark.parametrize(("tool", "command"), [("view_image", "cat {}.py"), ("Read", "cat {}.py | sort | uniq -c")])
    def test_a_tool_that_does_not_fit_is_none(self, agent, tool, command):
        assert self.cats(agent.emit("tool", name=tool), command).defect("weak_tool").evidence == 0

    @pytest.mark.parametrize(
        "bar",
        [
            lambda a: a.hears("Do not use the Read tool."),
            lambda a: a.hears("Never call Grep or `Read`."),
            lambda a: a.emit("rule", name="AGENTS.md", text="read_file must not be used here."),
            lambda a: a.use("Read", {"file_path": "a"}, "no", "blocked"),
            lambda a: a.use("Read", {"file_path": "a"}, "spawn viewer ENOENT", "error"),
            lambda a: a.use("Read", {"file_path": "a"}, "ENOENT: no such file or directory, posix_spawn 'v'", "error"),
        ],
    )
    def test_a_forbidden_one_is_exempt(self, agent, bar):
        self.cats(bar(agent.emit("tool", name="Read")))
        assert (len(agent.exempted("weak_tool")), agent.defect("weak_tool").evidence) == (1, 0)

    @pytest.mark.parametrize(
        ("error", "is_broken"), [("Error: ripgrep died of SIGABRT", True), ("No such file", False)]
    )
    def test_so_is_one_that_crashes_even_if_it_has_worked(self, agent, error, is_broken):
        agent.use("Grep", {"pattern": "x"}, "a.py").use("Glob", {"pattern": "*.go"}, error, "error")
        self.cats(agent.use("Grep", {"pattern": "y"}, error, "error"), "grep -r word{} src")
        assert [why for _, why in agent.exempted("weak_tool")] == ["the tool is broken"] * is_broken
        assert len(agent.findings("weak_tool")) == (not is_broken)

    @pytest.mark.parametrize(("arguments", "found"), [({}, 0), ({"offset": 5, "limit": 9}, 1)])
    def test_a_part_of_a_file_is_a_tool_s_job_only_if_it_can_show_one(self, agent, arguments, found):
        self.cats(agent.use("Read", {"file_path": "a.py", **arguments}, "text"), "sed -n 40,60p {}.py")
        assert len(agent.findings("weak_tool")) == found

    @pytest.mark.parametrize(
        ("tool", "command", "found"),
        [
            ("Glob", "find src -type f -name 'a{}*'", 1),
            ("Glob", "find src -type d -newer a{}", 0),
            ("Glob", "find / -name a{}", 0),
            ("Write", "echo text > a{}.py", 1),
            ("Write", "sed -i s/a/b/ a{}.py", 0),
        ],
    )
    def test_the_shell_is_right_for_what_the_tool_cannot_do(self, agent, tool, command, found):
        assert len(self.cats(agent.emit("tool", name=tool), command).findings("weak_tool")) == found

    @pytest.mark.parametrize(
        "rule",
        ["Do not use cat, use the Read tool.", "Never use Read on images.", "Do not use what you read in comments."],
    )
    def test_other_bans_leave_it_on_offer(self, agent, rule):
        assert self.cats(agent.emit("tool", name="Read").hears(rule)).defect("weak_tool").evidence == 0.75

    @pytest.mark.parametrize(
        ("script", "evidence"), [("print(open('{}.py').read())", 0.75), ("print(len(open('{}.py').read()))", 0)]
    )
    def test_a_script_that_only_prints_a_file_is_a_workaround(self, agent, script, evidence):
        self.cats(agent.emit("tool", name="Read"), f'python3 -c "{script}"')
        assert agent.defect("weak_tool").evidence == evidence
