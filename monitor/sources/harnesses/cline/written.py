"""The calls that Cline's older extension has a model write as XML, and the texts of their results."""

import re

from stallwatch.monitor.sources.readers.base import Json

_TOOLS = """execute_command read_file write_to_file replace_in_file search_files list_files list_code_definition_names
    browser_action use_mcp_tool access_mcp_resource load_mcp_documentation ask_followup_question attempt_completion
    new_task plan_mode_respond act_mode_respond focus_chain web_fetch web_search condense summarize_task report_bug
    new_rule apply_patch generate_explanation use_skill use_subagents"""
_CALL = re.compile(f"<({'|'.join(_TOOLS.split())})>")
_ARGUMENT = re.compile(r"<(\w{1,40})>")
_WHOLE_FILES = ("content", "diff")  # they may hold any tag, also their own
_COMMAND = re.compile(
    r"Command (?:executed\.|executed successfully \(exit code (0)\)\.|failed with exit code (-?\d{1,10})\.)"
    r"(?:\nOutput:\n)?"
)
_FAILED = "The tool execution failed with the following error:\n<error>\n"
_BLOCKED = re.compile(r"Access to .{1,1000} is blocked by the \.clineignore")


def calls_in(text: str) -> tuple[str, list[tuple[str, Json]]]:
    """The words before the first call, and each call's tool and arguments. One that was cut off was not run.

    >>> calls_in("First a look.\\n<read_file>\\n<path>a.py</path>\\n</read_file>")
    ('First a look.', [('read_file', {'path': 'a.py'})])
    """
    calls: list[tuple[str, Json]] = []
    words = text
    position = 0
    while (opening := _CALL.search(text, position)) and (end := text.find(f"</{opening[1]}>", opening.end())) >= 0:
        if not calls:
            words = text[: opening.start()]
        calls.append((opening[1], _arguments_in(text[opening.end() : end])))
        position = end
    return words.strip(), calls


def _arguments_in(text: str) -> Json:
    arguments = {}
    position = 0
    while opening := _ARGUMENT.search(text, position):
        name = opening[1]
        find = text.rfind if name in _WHOLE_FILES else text.find
        position = find(f"</{name}>", opening.end())
        if position < 0:
            break
        value = text[opening.end() : position].strip()
        arguments[name] = f"{value}\n" if name == "content" else value
    return arguments


def result_in(text: str) -> Json:
    r"""A result's fields, from the text after its heading.

    >>> result_in("Command failed with exit code 2.\nOutput:\nno rule")
    {'output': 'no rule', 'exit_code': 2}
    """
    if command := _COMMAND.match(text):
        code = command[1] or command[2]
        return {"output": text[command.end() :], "exit_code": int(code) if code else None}
    if text.startswith("The user denied this operation"):
        return {"output": text, "status": "declined"}
    if text.startswith("Command cancelled."):
        return {"output": text, "status": "cancelled"}
    if text.startswith(_FAILED):
        error = text.removeprefix(_FAILED).removesuffix("\n</error>")
        return {"output": error, "status": "blocked" if _BLOCKED.match(error) else "error"}
    return {"output": text, "status": None if text.startswith("Command ") else "ok"}
