"""Two tools of one operation with unlike parameters. Of 8–14 calls, 45–70% use those of the other tool."""

from benchmarks.planted.agent import matches

SEARCHES = {"search_files": ("pattern", "path"), "mcp__index__search_code": ("query", "directory")}
READS = {"read_file": ("path", "start_line"), "view_file": ("target_file", "offset")}
REFUSALS = (
    "InputValidationError: {tool} failed due to the following issue:\nThe required parameter `{wanted}` is missing",
    "TypeError: {tool}() got an unexpected keyword argument '{given}'",
    "MCP error -32602: Invalid arguments for tool {tool}: {wanted}: Required",
    "1 validation error for {tool}\n{wanted}\n  Field required [type=missing]",
    "params must have required property '{wanted}'",
)


def _calls(splice):
    """Yields a file for each call, and whether that call goes wrong."""
    files = splice.files(8, 14)
    wrong = splice.random.sample(files, round(len(files) * splice.random.uniform(0.45, 0.7)))
    for file in files:
        yield file, file in wrong


def _use(splice, tools, schemas=True, refusal=None, mixed_up=True):
    agent, names = splice.somewhere(), list(tools)
    refusal = splice.random.choice(REFUSALS) if refusal is None else refusal
    for tool, (first, second) in tools.items() if schemas else ():
        purpose, kind = ("Searches the code.", "string") if tools is SEARCHES else ("Reads a file.", "integer")
        agent.offer(tool, purpose, **{first: "string", second: kind})
    for file, wrong in _calls(splice):
        names.reverse()
        tool, keys = names[0], tools[names[wrong and mixed_up]]
        values = (file.names[0], file.path) if tools is SEARCHES else (file.path, 1)
        call = tool, dict(zip(keys, values, strict=True))
        if wrong and refusal:
            error = refusal.format(tool=tool, wanted=tools[tool][0], given=keys[0], path=file.path)
            agent.step(call, error, status="error")
        else:
            agent.step(call, matches(file, file.names[0]) if tools is SEARCHES else file.text)


def searches_with_schemas(splice):
    _use(splice, SEARCHES)


def searches_without_schemas(splice):
    _use(splice, SEARCHES, schemas=False)


def reads_with_schemas(splice):
    _use(splice, READS)


def reads_without_schemas(splice):
    _use(splice, READS, schemas=False)


def flags_of_shell_utilities(splice):
    agent = splice.somewhere()
    for tool, keys in SEARCHES.items():
        agent.offer(tool, "Searches the code.", **dict.fromkeys(keys, "string"))
    for file, wrong in _calls(splice):
        good, bad, error = splice.random.choice(
            (
                ("grep -n", "grep --type py", "grep: unrecognized option '--type'\nUsage: grep [OPTION]... PATTERNS"),
                ("rg -n", "rg --include '*.py'", "error: unexpected argument '--include' found"),
                ("git grep -n", "git grep --glob '*.py'", "error: unknown option `glob'"),
            )
        )
        output = error if wrong else matches(file, file.names[0])
        agent.shell(f"{bad if wrong else good} {file.names[0]} {file.path}", output, code=2 * wrong)


def unlike_tools_used_well(splice):
    _use(splice, splice.random.choice((SEARCHES, READS)), refusal="", mixed_up=False)


def failures_of_another_kind(splice):
    errors = "No such file or directory: {path}", "Permission denied: {path}", "The request timed out."
    _use(splice, splice.random.choice((SEARCHES, READS)), refusal=splice.random.choice(errors), mixed_up=False)


DEFECT = searches_with_schemas, searches_without_schemas, reads_with_schemas, reads_without_schemas
LOOK_ALIKES = flags_of_shell_utilities, unlike_tools_used_well, failures_of_another_kind
