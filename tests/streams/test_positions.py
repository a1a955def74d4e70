"""A document that is written anew at each step."""

from stallwatch.streams.logs.positions import FilePosition
from tests.support.engine import INTAKE, events_in
from tests.support.trajectory import document, trajectory, turn


def written(file, *commands):
    file.write_bytes(document(trajectory(*map(turn, commands))))
    return file.read_bytes()


def news(position):
    return [event for batch in position.advance() for event in batch]


def test_only_what_is_new_in_it_is_given(tmp_path):
    file = tmp_path / "trajectory.json"
    position = FilePosition(file, INTAKE)
    commands = [f"cat {number}.py" for number in range(8)]
    given = []
    for steps in range(5, 9):
        whole = written(file, *commands[:steps])
        given.append(news(position))
    assert [event.args for event in given[-1] if event.type == "call"] == [{"command": "cat 7.py"}]
    assert {event.id for batch in given for event in batch} == {event.id for event in events_in(whole)}

    written(file, "make", *commands[1:])  # another run, under the same names
    assert {"command": "make"} in [event.args for event in news(position) if event.type == "call"]
