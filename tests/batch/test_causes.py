"""Which errors are one cause, which are two, and which are none."""

from itertools import islice

import pytest

from stallwatch.batch.brief import Briefed, Period, make_brief
from stallwatch.batch.recap.errors import errors_of
from stallwatch.batch.runs.run import traced
from tests.support.briefs import Worker, brief_of
from tests.support.chaos import chaos
from tests.support.engine import Agent


def traceback(last, file="/app/cart.py", function="total"):
    return f'Traceback (most recent call last):\n  File "{file}", line 3, in {function}\n    go()\n{last}'


def causes(command, output, status="error"):
    return [error.cause for error in errors_of(Agent().run(command, output, status=status).steps[-1])]


ONE_CAUSE = {
    "errcheck: Error return value of … is not checked": (
        "make lint 2>&1 | tail",
        "[lint:go] a/b.go:3:9: Error return value of `f.Close` is not checked (errcheck)\n[lint:go] \tf.Close()",
        "c.go:70:2: Error return value of `os.Remove` is not checked (errcheck)",
    ),
    "wrapcheck: error is unwrapped": (
        "make lint | tail -3",
        "a.go:1:1: error is unwrapped (wrapcheck)\n1 issues:\n* wrapcheck: 1",
        "\t^\n2 issues:\n* wrapcheck: 2",
    ),
    "undefined: …": ("go build ./... | head", "a.go:4:2: undefined: json", "b.go:9:1: undefined: cart.Total"),
    "F401: … imported but unused": (
        "ruff check . | tail",
        "a.py:1:8: F401 [*] `os` imported but unused",
        "F401 [*] `sys` imported but unused\n --> b.py:2:8\n  |",
    ),
    "arg-type: Argument … has incompatible type …": (
        "mypy . | tail",
        'a.py:3: error: Argument 1 has incompatible type "str"  [arg-type]',
        'b.py:9: error: Argument 2 has incompatible type "int"  [arg-type]',
    ),
    "TS2304: Cannot find name …": (
        "npx tsc | head",
        "src/a.ts(3,1): error TS2304: Cannot find name 'cart'.",
        "src/b.ts:9:4 - error TS2304: Cannot find name 'tax'.",
    ),
    "no-unused-vars: … is never used": (
        "npm run lint | tail",
        "/app/a.js\n  3:7  error  'cart' is never used  no-unused-vars",
        "/app/b.js\n  12:1  error    'tax' is never used     no-unused-vars",
    ),
    "E0425: cannot find value … in this scope": (
        "cargo build 2>&1 | tail",
        "error[E0425]: cannot find value `cart` in this scope\n --> src/a.rs:3:5",
        "error[E0425]: cannot find value `tax` in this scope\n  --> src/b.rs:13:5",
    ),
    "cannot find symbol": (
        "mvn -q compile | tail",
        "[ERROR] /app/Cart.java:[12,3] cannot find symbol",
        "Tax.java:7: error: cannot find symbol",
    ),
    "pytest: command not found / No module named 'pytest'": (
        "pytest || python -m pytest",
        "bash: line 1: pytest: command not found",
        "/usr/bin/python3: No module named pytest",
    ),
    "IndentationError: unexpected indent / SyntaxError: invalid syntax (in a file that was written or edited)": (
        "python -m py_compile cart.py | tail",
        "Sorry: IndentationError: unexpected indent (cart.py, line 3)",
        'E     File "/app/tax.py", line 9\nE       if a\nE   SyntaxError: invalid syntax',
    ),
    "git: error: unrecognized input": (
        "git apply a.diff | tail; git add .",
        "error: unrecognized input",
        "Patching.\nerror: unrecognized input\n" + "and much more\n" * 200,
    ),
    "No module named 'pytest'": (
        "python -m pytest | tail",
        "/usr/bin/python3: No module named pytest",
        traceback("ModuleNotFoundError: No module named 'pytest'"),
    ),
    "jq: command not found": ("./go.sh", "./go.sh: line 4: jq: command not found", "(eval):1: command not found: jq"),
    "RuntimeError: Model class … has no explicit label and is not in any application.": (
        "python try.py",
        traceback("RuntimeError: Model class shop.Cart has no explicit label and is not in any application."),
        traceback("RuntimeError: Model class __main__.Tax has no explicit label and is not in any application."),
    ),
    "nl: … No such file or directory": (
        "nl -ba a.py b.py | head",
        "     1\timport os\nnl: b.py: No such file or directory",
        "nl: a.py: No such file or directory\n     1\tpass",
    ),
    "OperationalError: no such table: …": (
        "python try.py",
        traceback("OperationalError: no such table: shop_cart"),
        traceback("OperationalError: no such table: shop_tax"),
    ),
    "The test TestTotal fails": (
        "go test ./... | tail",
        "--- FAIL: TestTotal (0.01s)\n    a_test.go:9: got 1\nFAIL",
        "--- FAIL: TestTotal (2.50s)\n    a_test.go:12: got 7\nFAIL",
    ),
}


@pytest.mark.parametrize("what", ONE_CAUSE)
def test_one_cause_in_two_wordings_is_one_entry_even_behind_a_pipe(what):
    command, *outputs = ONE_CAUSE[what]
    status = "ok" if "|" in command else "error"
    brief = brief_of(*(Worker(f"s{n}").run(command, output, status=status) for n, output in enumerate(outputs)))
    assert [(entry.what, entry.sessions, entry.times) for entry in brief.recurring] == [(what, 2, 2)]


@pytest.mark.parametrize(
    "outputs",
    [
        [traceback(f"ModuleNotFoundError: No module named '{name}'") for name in ("yaml", "pytz")],
        [traceback(f"AttributeError: 'Cart' object has no attribute '{name}'") for name in ("tax", "total")],
        [traceback("IndexError: list index out of range", function=name) for name in ("tax", "total")],
        [f"a.go:1:1: {part}: it is unsafe (gosec)" for part in ("G104", "G304")],
        [f"Error: unknown flag: --{flag}" for flag in ("fast", "all")],
        [f"--- FAIL: Test{name} (0.01s)\nFAIL" for name in ("Tax", "Total")],
    ],
)
def test_errors_that_only_look_alike_are_two_causes(outputs):
    [first], [second] = (causes("./check", output) for output in outputs)
    assert first != second


@pytest.mark.parametrize(
    ("command", "output", "status"),
    [
        ("rm -rf build", "The user doesn't want to proceed. Error: rejected", "declined"),
        ("make", "Error: a sibling call failed", "cancelled"),
        ("cat build.log", "a.go:4:2: undefined: json\nand\nso\non", "ok"),
        ("make && grep -n Error a.py", "a.py:12:    raise Error(name)", "ok"),
        ("cat ci.log", "grep: a.py: No such file or directory\nand\nso\non", "ok"),
        ("gcc a.c", "a.c:3:1: warning: unused variable", "ok"),
        ("python try.py", "As expected:\nValueError: no such 'cart'\nAll is well", "ok"),
        ("python try.py", traceback("AssertionError: 3 != 4"), "error"),
        ("pytest", "E       Failed: DID NOT RAISE", "error"),
        ("rm try.py", "rm: cannot remove 'try.py': No such file or directory", "error"),
        ("make", "make: *** [all] Error 2", "error"),
        ("npm test", "ERROR: no display\n" + "  ✔ it adds\n" * 20 + "  1 failing", "error"),
    ],
)
def test_what_names_no_cause(command, output, status):
    assert causes(command, output, status) == []


def test_of_chained_exceptions_the_handled_one_is_no_cause():
    between = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
    assert len(causes("python a.py", traceback("KeyError: 'tax'") + between + traceback("KeyError: 'vat'"))) == 1


def test_a_tools_refusal_is_one_cause_whatever_it_quotes():
    agents = [
        Worker(name).use("Edit", {"file_path": f"{name}.py"}, f"String not found in file.\nString: {name}", "error")
        for name in ("tax", "cart")
    ]
    assert [entry.what for entry in brief_of(*agents).recurring] == ["String not found in file."]


def test_an_empty_search_with_a_stray_quote_fails_and_one_with_a_pair_does_not():
    agent = Agent().use("Grep", {"pattern": 'total"'}, "No matches found")
    agent.use("Grep", {"pattern": '"total"'}, "No matches found")
    assert [len(errors_of(step)) for step in agent.steps] == [1, 0]


def test_a_path_that_is_not_there_is_one_cause_for_every_tool_and_program():
    reading = [Worker(name).use("Read", {"file_path": name}, "File does not exist.", "error") for name in "ab"]
    showing = [Worker(name).fail(f"cat {name}", f"cat: {name}: No such file or directory") for name in "cd"]
    crash = Worker("e").use("Grep", {"pattern": "a"}, "ENOENT: no such file or directory, posix_spawn 'rg'", "error")
    [entry] = brief_of(*reading, *showing, crash).recurring
    assert (entry.what, entry.sessions) == ("File does not exist. / cat: … No such file or directory", 4)


def test_a_guessed_path_a_missing_script_a_missing_folder_and_a_missing_program_are_four_causes():
    absent = "No such file or directory"
    found = [
        causes("cat a.py", f"cat: a.py: {absent}"),
        causes("python a.py", f"python: can't open file 'a.py': [Errno 2] {absent}"),
        causes("echo hi > new/a.py", f"bash: line 1: new/a.py: {absent}"),
        causes("./gradlew test", f"bash: ./gradlew: {absent}"),
    ]
    assert len({cause for [cause] in found}) == 4
    assert causes("cd new", f"bash: cd: new: {absent}") == found[0]


def test_bad_syntax_is_one_cause_in_all_files_but_a_librarys():
    def broken(file):
        return causes("python try.py", traceback("SyntaxError: invalid syntax", file))

    assert broken("try.py") == broken("/app/cart.py")
    assert len({cause for file in ("try.py", "<string>", "/env/site-packages/old.py") for cause in broken(file)}) == 3


@pytest.mark.parametrize(
    "symptoms",
    [
        [
            ("javac A.java", "bash: javac: command not found"),
            ("java A", "bash: java: command not found"),
            (
                "python a.py",
                traceback("FileNotFoundError: No such file or directory: 'javac'", function="_execute_child"),
            ),
            ("./mvnw test", "Error: JAVA_HOME is not defined correctly."),
        ],
        [
            ("DISCUSSION\nWe look next.", "bash: DISCUSSION: command not found\nbash: We: command not found"),
            ("Let's search the file.", "bash: line 1: unexpected EOF while looking for matching `''"),
        ],
        [
            ("applypatch <<'E'\n*** Begin Patch\nE", "bash: line 1: applypatch: command not found"),
            ("git apply <<'E'\n*** Begin Patch\nE", "error: unrecognized input"),
        ],
        [
            ("ls new", "ls: cannot access 'new': No such file or directory"),
            ("cat a", "cat: a: No such file or directory"),
        ],
        [("black .", "sh: 1: black: not found"), ("python a.py", "It said: /usr/bin/python3: No module named black")],
        [("cd..", "bash: cd..: command not found"), ("find. -name a", "bash: find.: command not found")],
    ],
)
def test_the_symptoms_of_one_mistake_are_one_cause(symptoms):
    assert len({cause for symptom in symptoms for cause in causes(*symptom)}) == 1
    assert all(causes(*symptom) for symptom in symptoms)


@pytest.mark.parametrize(("others", "entries"), [(40, 1), (0, 2)])
def test_errors_of_the_same_sessions_are_one_entry_unless_that_is_chance(others, entries):
    agents = [
        Worker(name)
        .fail("python try.py", traceback("KeyError: 'vat_rate'"))
        .fail("pytest", "FAILED test_tax.py::test_vat - no")
        for name in "abc"
    ]
    found = brief_of(*agents, *(Worker(f"s{number}").run("ls") for number in range(others))).recurring
    assert len(found) == entries
    assert found[0].comes_with == (["The test test_tax.py::test_vat fails"] if entries == 1 else [])


def test_a_test_that_fails_among_many_is_counted_and_its_companions_are_not_listed():
    whole_suite = "".join(f"FAILED test_a.py::test_{name} - no\n" for name in "abcdefghijklmnopqrstuvwxyz")
    agents = [Worker(name).fail("pytest", f"E   KeyError: '{name}_key'\n{whole_suite}") for name in "ab"]
    [entry] = brief_of(*agents, Worker("c").fail("pytest", "FAILED test_a.py::test_z - no")).recurring
    assert (entry.what, entry.sessions) == ("The test test_a.py::test_z fails", 3)


def test_replies_that_the_harness_rejects_are_counted_apart():
    agents = [Worker(name).says("Two.").hears("Please provide EXACTLY ONE action.", "harness") for name in "ab"]
    brief = brief_of(*agents, Worker("c").run("ls").hears("The todo list is empty.", "harness"))
    assert (brief.rejected_replies, brief.sessions_with_rejected_replies, brief.recurring) == (2, 2, [])


@pytest.mark.parametrize("seed", range(3))
def test_on_random_sessions_the_waste_is_part_of_the_cost_and_examples_are_real_steps(seed):
    runs = traced(
        [event for number in (0, 10) for event in islice(chaos(seed + number, f"s{number}"), 400)], 1, 0
    ).runs()
    brief = make_brief(map(Briefed.of, runs), Period(0))
    assert brief.recurring
    assert sum(loss.usd for loss in brief.waste.losses) <= (brief.cost_usd or 0) + 1e-9
    failed = {(run.record.session, failure.step) for run in runs for failure in run.trace.recap.failures}
    steps = {(run.record.session, line.number) for run in runs for line in run.trace.lines}
    assert (
        {(example.session, example.step) for entry in brief.recurring for example in entry.examples} <= failed <= steps
    )
