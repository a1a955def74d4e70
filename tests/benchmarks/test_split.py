from benchmarks import split


def test_a_third_of_the_tasks_is_set_aside():
    parts = [split.part_of(f"django__django-{number}") for number in range(3000)]
    assert 930 < parts.count(split.SET_ASIDE) < 1070


def test_the_spelling_of_a_name_does_not_move_a_task():
    names = [f"FasterXML__jackson-core-{number}" for number in range(30)]
    assert [split.part_of(name) for name in names] == [split.part_of(name.lower()) for name in names]
