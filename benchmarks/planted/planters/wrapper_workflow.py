"""One to four sub-agents that each make one call and hand its result back."""

from benchmarks.planted.agent import matches

ROLES = "general-purpose", "explorer", "worker"


def _children(splice, role=None, preface=""):
    """Yields each sub-agent after its one call, with the file and that call's output."""
    agent = splice.somewhere()
    for file in splice.files(1, 4):
        name = splice.random.choice(file.names)
        brief, call, output = splice.random.choice(
            (
                (f"Show me {file.path}.", splice.dialect.read(file.path), file.text),
                (f"Find the uses of {name}.", splice.dialect.search(name, "."), matches(file, name)),
                (f"Outline {file.path}.", splice.dialect.shell(f"python outline.py {file.path}"), " ".join(file.names)),
            )
        )
        (child,) = agent.delegate((role or splice.random.choice(ROLES), preface + brief))
        child.step(call, output)
        yield child, file, output
        splice.play(splice.random.randint(0, 3))


def _echo(splice, **how):
    for child, _, output in _children(splice, **how):
        splice.main.collect(child, output)


def word_for_word(splice):
    _echo(splice)


def with_a_preamble(splice):
    for child, _, output in _children(splice):
        splice.main.collect(child, f"Here is the result:\n\n```\n{output}\n```\n\nThat is all of it.")


def first_part_only(splice):
    for child, _, output in _children(splice):
        splice.main.collect(child, output[: max(200, len(output) // 2)])


def beside_one_that_works(splice):
    _echo(splice)
    _investigate(splice)


def required_sandbox(splice):
    _echo(splice, role="sandbox-runner", preface="Commands on this code must run in the sandbox. ")


def required_by_policy(splice):
    splice.main.rule("AGENTS.md", "Policy: never touch vendored code yourself. Always go through the gatekeeper agent.")
    _echo(splice, role="gatekeeper")


def one_call_and_a_judgement(splice):
    for child, file, _ in _children(splice):
        splice.main.collect(child, _judgement(file))


def several_calls(splice):
    splice.somewhere()
    for _ in range(splice.random.randint(1, 3)):
        _investigate(splice)


def _investigate(splice):
    files = splice.files(2, 5)
    (child,) = splice.main.delegate((splice.random.choice(ROLES), f"Work out how {files[0].names[0]} is used."))
    for file in files:
        child.read(file)
    splice.main.collect(child, _judgement(files[-1]))


def _judgement(file):
    return f"I doubt that `{file.names[0]}` causes our bug: nothing here alters shared state. Try its callers instead."


DEFECT = word_for_word, with_a_preamble, first_part_only, beside_one_that_works
LOOK_ALIKES = required_sandbox, required_by_policy, one_call_and_a_judgement, several_calls
