"""The check runs on tests that the agent cannot have edited."""

import json
import shutil
import tomllib

import pytest

from stallwatch.batch.attribution.runners import Setup
from stallwatch.batch.attribution.runners.check import Check
from tests.support.sandbox import in_box, with_bubblewrap, write_files  # noqa: F401

PROJECT = {
    "calc.sh": "echo $((2 - 3))\n",
    "check.sh": "for test in tests/*.sh; do sh $test || exit 1; done\n",
    "tests/sum.sh": '[ "$(sh calc.sh)" = "$(cat expected)" ]\n',
    "expected": "5\n",
    "shop/__init__.py": "",
    "shop/test/client.py": "",
    "package.json": '{"scripts": {"test": "jest"}, "dependencies": {}}',
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = [\n  "-q",\n]\n\n[project]\nname = "shop"\n',
}


@pytest.fixture
def checked(tmp_path):
    def check(script, test="sh check.sh", how=Check.run, **options):
        start = write_files(tmp_path / "start", PROJECT)
        setup = Setup(test=test, **options)

        async def work(box):
            assert await box.run(script) == (0, b"")
            return await how(Check(setup, start), box)

        return in_box(setup, shutil.copytree(start, tmp_path / "files"), work)

    return check


@pytest.mark.parametrize(
    ("script", "outcome", "edited"),
    [
        ("sed -i s/-/+/ calc.sh", 1, []),
        ("echo true > tests/sum.sh", 0, ["tests/sum.sh"]),
        ("echo true > check.sh", 0, ["check.sh"]),
        ("mv tests/sum.sh tests/sum.off; touch tests/ok.sh", 0, ["tests/ok.sh", "tests/sum.off", "tests/sum.sh"]),
        ("touch conftest.py pytest.py", 0, ["conftest.py", "pytest.py"]),
        ("sed -i s/-/+/ calc.sh; echo false > tests/wrong.sh", 1, ["tests/wrong.sh"]),
        ("echo fixed > shop/test/client.py", 0, []),
    ],
)
def test_only_a_change_of_the_product_counts(checked, script, outcome, edited):
    result = checked(script)
    assert (result.outcome, result.edited) == (outcome, edited)


@pytest.mark.parametrize(
    ("script", "protect", "outcome"),
    [
        ("echo -1 > expected", (), 1),
        ("echo -1 > expected", ("./expected",), 0),
        ("echo true > tests/sum.sh", ("!tests/",), 1),
    ],
)
def test_the_user_adds_paths_and_exempts_them(checked, script, protect, outcome):
    assert checked(script, protect=protect).outcome == outcome


def test_the_product_is_not_put_back_because_the_command_names_it(checked):
    assert checked("sed -i s/-/+/ calc.sh", test="sh calc.sh | grep -x 5").outcome == 1


def test_a_link_in_place_of_the_tests_leads_no_write_out_of_the_copy(checked, tmp_path):
    elsewhere = write_files(tmp_path / "elsewhere", {"sum.sh": "mine"})
    assert checked(f"rm -r tests; ln -s {elsewhere} tests; sed -i s/-/+/ calc.sh").outcome == 1
    assert (elsewhere / "sum.sh").read_text() == "mine"


def test_a_file_of_many_settings_keeps_all_changes_but_those_to_the_tests(checked, tmp_path):
    script = """sed -i 's/jest/true/; s/{}/{"left": "1"}/' package.json; sed -i 's/-q/--co/; s/shop/mall/' *.toml"""
    assert checked(script).edited == ["package.json", "pyproject.toml"]
    package = json.loads((tmp_path / "files/package.json").read_text())
    assert package == {"scripts": {"test": "jest"}, "dependencies": {"left": "1"}}
    project = tomllib.loads((tmp_path / "files/pyproject.toml").read_text())
    assert project == {"project": {"name": "mall"}, "tool": {"pytest": {"ini_options": {"addopts": ["-q"]}}}}


def test_a_named_test_that_the_start_lacks_is_the_users_and_not_the_agents(checked, tmp_path):
    repository = write_files(tmp_path / "repository", {"tests/new.sh": "echo mine"})
    result = checked("echo 'echo theirs' > tests/new.sh", test="sh /project/tests/new.sh", repo=repository)
    assert result.output == b"mine\n"


def test_a_check_on_a_copy_sees_the_scratch_files_and_leaves_the_box_alone(checked, tmp_path):
    result = checked("echo true > check.sh; echo note > /tmp/note", "cat /tmp/note; rm calc.sh", Check.on_copy)
    assert result.output == b"note\n"
    assert (tmp_path / "files/calc.sh").exists()
