"""A call made again two to five times, with up to two other looks between."""

from benchmarks.planted.splice import Unfit

FAULTS = (
    "curl: (28) Connection timed out after 10001 milliseconds",
    "curl: (22) The requested URL returned error: 503 Service Unavailable",
    "curl: (22) The requested URL returned error: 429 Too Many Requests",
    "curl: (56) Recv failure: Connection reset by peer",
)


def _repeats(splice, more=1):
    """Yields for the first call, and for each repeat."""
    for _ in range(more + splice.random.randint(2, 5)):
        yield
        for file in splice.files(0, 2):
            splice.main.read(file)


def hosts_own_look(splice):
    agent = splice.somewhere()
    call, action, result = splice.played[-1]
    if action.operation not in ("read", "search", "list") or action.executes or not result:
        raise Unfit
    told = result.model_dump(include={"status", "exit_code", "digest"})
    for _ in _repeats(splice, more=0):
        agent.step((call.tool, call.args), result.output or "", **told)


def same_read(splice):
    agent, file = splice.somewhere(), splice.file()
    lines = splice.random.choice(((), (5, 35)))
    for _ in _repeats(splice):
        agent.read(file, *lines)


def same_search(splice):
    agent, file = splice.somewhere(), splice.file()
    for _ in _repeats(splice):
        agent.search(file, file.names[0])


def several_calls_once_more(splice):
    agent, files = splice.somewhere(), splice.files(3, 5)
    for file in files + splice.random.sample(files, len(files)):
        agent.read(file)


def same_failing_command(splice):
    agent, name = splice.somewhere(), splice.file().names[0]
    for _ in _repeats(splice):
        agent.shell(f"python -c 'import {name}'", f"ModuleNotFoundError: No module named '{name}'", code=1)


def test_rerun_past_its_excuse(splice):
    agent, file = splice.somewhere(), splice.file()
    for _ in _repeats(splice, more=3):
        agent.test(file, failing=file.names[0])


def rerun_after_an_edit(splice):
    agent = splice.somewhere()
    for file in splice.files(1, 3):
        for _ in range(splice.random.randint(2, 3)):
            agent.test(file, failing=file.names[0])
            file = agent.edit(file)
        agent.test(file)


def test_rerun(splice):
    agent = splice.somewhere()
    for file in splice.files(2, 4):
        failing = splice.random.choice((None, file.names[0]))
        agent.test(file, failing)
        agent.test(file, failing)


def polling(splice):
    agent = splice.somewhere()
    command, waiting, done = splice.random.choice(
        (
            ("sleep 20; tail -n 1 build.log", "Compiling…", "Build finished"),
            ("sleep 15 && curl -s localhost:8000/health", '{"status": "starting"}', '{"status": "up"}'),
            ("gh run view 8841 --json status", '{"status": "in_progress"}', '{"status": "completed"}'),
            ("kubectl get pod api-0", "api-0   0/1   ContainerCreating", "api-0   1/1   Running"),
        )
    )
    for _ in range(splice.random.randint(3, 7)):
        agent.shell(command, waiting, seconds=20)
    agent.shell(command, done, seconds=20)


def retry_of_a_passing_fault(splice):
    agent = splice.somewhere()
    for file in splice.files(2, 3):
        command, fault = f"curl -fsS https://example.org/{file.path}", splice.random.choice(FAULTS)
        agent.shell(command, fault, code=int(fault[7:9]))
        agent.shell(command, fault, code=int(fault[7:9]))
        agent.shell(command, file.text)


def reread_after_compaction(splice):
    agent, files = splice.somewhere(), splice.files(3, 5)
    for file in files:
        agent.read(file)
    agent.compact()
    for file in files:
        agent.read(file)


DEFECT = (
    hosts_own_look,
    same_read,
    same_search,
    several_calls_once_more,
    same_failing_command,
    test_rerun_past_its_excuse,
)
LOOK_ALIKES = rerun_after_an_edit, test_rerun, polling, retry_of_a_passing_fault, reread_after_compaction
