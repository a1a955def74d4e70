"""Codex's tool calls and results, which its rollouts, its `exec --json` output and its hooks tell alike."""

import re
import shlex
from typing import Any

from stallwatch.client.usage import exclusive_tokens
from stallwatch.monitor.sources.readers.base import Json, text_of
from stallwatch.monitor.sources.readers.provider import arguments_of

_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Script|Original token count|Total output lines)\b.*\n){1,8}"
    r"Output:\n?"
)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
# Codex has no error flag. Where a tool did not run, its answer begins with one of these.
_REFUSALS = {
    "declined": re.compile(r".{0,2000}rejected by user"),
    "cancelled": re.compile(r"(?:Wall time: .{0,40}\n)?aborted(?: by user|$)"),
    "blocked": re.compile(r"(?:Command|Tool call) blocked by PreToolUse hook|patch rejected"),
    "error": re.compile(
        r"(?:apply_patch verification|exec_command|write_stdin|collab \w+) failed"
        r"|failed (?:to parse function arguments|in sandbox)|unsupported (?:custom tool )?call"
        r"|execution error|tool call error|unable to locate image"
    ),
}
_SHELL = re.compile(r"(?:^|[/\\])(?:(?:ba|z|da)?sh|pwsh|powershell)(?:\.exe)?$")
_NAMESPACE = re.compile(r"^(?:collaboration|multi_agent_v1|clock|image_gen|codex_app|web(?=run$))(?=[a-z])")
# Users can rename the namespace of these.
_AGENT_TOOL = re.compile(r"(?:(?:spawn|wait|close|resume|interrupt)_agent|followup_task|list_agents)$")
_LONGEST_SPLIT = 100_000  # characters; shlex takes quadratic time
# Codex's own tools, whose items name the server that they ask.
_RESOURCE_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
_HUNK_START = re.compile(r"^@@ -(\d{1,9})", re.MULTILINE)
ITEM_STATUS = {"completed": "ok", "failed": "error", "declined": "declined"}


def content_text(content: Any) -> str:
    """Codex's text blocks have many types, such as `summary_text` and `inputText`."""
    if isinstance(content, list):
        content = [block | {"type": "text"} if "text" in block else block for block in content]
    return text_of(content)


def tool_name(namespace: str, name: str) -> str:
    """An MCP server's tool is known with its server."""
    return f"{namespace.removesuffix('__')}__{name}" if namespace.startswith("mcp__") else name


def tool_name_in_hook(joined: str) -> str:
    """A hook writes a tool's namespace and its name as one word.

    >>> [tool_name_in_hook(name) for name in ("clocksleep", "teamwait_agent", "mcp__ci__wait_agent", "Bash")]
    ['sleep', 'wait_agent', 'mcp__ci__wait_agent', 'Bash']
    """
    if joined.startswith("mcp__"):
        return joined
    if agent_tool := _AGENT_TOOL.search(joined):
        return agent_tool[0]
    return _NAMESPACE.sub("", joined)


def result_of(content: Any) -> Json:
    r"""A result's fields, from the answer that the model was given. A command that still runs has no exit code.

    >>> result_of("Chunk ID: 01d592\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno rule")
    {'output': 'no rule', 'exit_code': 2}
    """
    if isinstance(content, dict):  # from an MCP server
        return {"output": content_text(content.get("content")), "status": "error" if content.get("isError") else None}
    text = content_text(content)
    if header := _HEADER.match(text):
        exited = _EXIT_CODE.search(header[0])
        return {"output": text[header.end() :], "exit_code": int(exited[1]) if exited else None}
    fields = arguments_of(text)
    if fields.keys() == {"output", "metadata"}:
        return {"output": fields["output"], "exit_code": fields["metadata"].get("exit_code")}
    status = next((status for status, start in _REFUSALS.items() if start.match(text)), None)
    return {"output": text, "status": status, "child": fields.get("agent_id") if "nickname" in fields else None}


def item_call(item: Json) -> Json | None:
    """The tool and arguments behind an item, as Codex reports its work to a user interface. None if it is no call."""
    match item["type"]:
        case "CommandExecution" | "command_execution":
            return {"tool": "exec_command", "args": {"cmd": _script_of(item["command"])}}
        case "FileChange":
            return {"tool": "apply_patch", "args": {"input": _patch(item["changes"]), **_hunk_starts(item["changes"])}}
        case "file_change":
            # It has no diff. Without its id, every edit of a file would look like the same one.
            return {"tool": "file_change", "args": {"changes": item["changes"], "item": item["id"]}}
        case "McpToolCall" | "mcp_tool_call" if item["tool"] in _RESOURCE_TOOLS:
            return {"tool": item["tool"], "args": arguments_of(item.get("arguments"))}
        case "McpToolCall" | "mcp_tool_call":
            return {"tool": f"mcp__{item['server']}__{item['tool']}", "args": arguments_of(item.get("arguments"))}
        case "DynamicToolCall":
            return {"tool": item["tool"], "args": arguments_of(item.get("arguments"))}
        case "CollabAgentToolCall" | "collab_tool_call":
            return {"tool": item["tool"], "args": {"message": item["prompt"]} if item.get("prompt") else {}}
        case "ImageView":
            return {"tool": "view_image", "args": {"path": item["path"]}}
        case "WebSearch" | "web_search":
            return {"tool": "web_search", "args": item.get("action") or {"query": item.get("query")}}
    return None


def item_result(item: Json) -> Json:
    status = ITEM_STATUS.get(item.get("status", ""))
    if "command" in item:
        exited = item.get("exit_code") is not None and status != "declined"
        ending = {"exit_code": item["exit_code"]} if exited else {"status": status}
        return {"output": item.get("aggregated_output"), **ending}
    error = item.get("error")
    texts = (
        item.get("stdout"),
        item.get("stderr"),
        content_text((item.get("result") or {}).get("content") or item.get("content_items")),
        error.get("message") if isinstance(error, dict) else error,
    )
    children = item.get("receiver_thread_ids") if item.get("tool") == "spawn_agent" else None
    return {"output": "".join(filter(None, texts)), "status": status, "child": next(iter(children or ()), None)}


def tokens_of(usage: Json) -> Json:
    """Codex's input includes what was read from the cache and written to it."""
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return exclusive_tokens(*map(usage.get, names))


def _script_of(command: str | list[str]) -> str:
    """What the model wrote, without the shell that Codex put around it.

    >>> _script_of("/bin/zsh -lc 'cd src && ls'"), _script_of(["git", "commit", "-m", "a b"])
    ('cd src && ls', "git commit -m 'a b'")
    """
    words = command if isinstance(command, list) else _split(command)
    if len(words) >= 3 and _SHELL.search(words[0]) and words[-2] in ("-lc", "-c", "-Command"):
        return words[-1]
    return command if isinstance(command, str) else shlex.join(command)


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command) if len(command) < _LONGEST_SPLIT else []
    except ValueError:
        return []


def _patch(changes: Json) -> str:
    """Writes applied changes in the language of `apply_patch` again."""
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        lines.append(f"*** {change['type'].title()} File: {path}")
        if change.get("move_path"):
            lines.append(f"*** Move to: {change['move_path']}")
        if change["type"] == "add":
            lines += [f"+{line}" for line in change.get("content", "").splitlines()]
        lines += ["@@" if line.startswith("@@") else line for line in change.get("unified_diff", "").splitlines()]
    return "\n".join([*lines, "*** End Patch\n"])


def _hunk_starts(changes: Json) -> Json:
    """That language has no line numbers, and the one line of context that Codex logs may fit several places."""
    diffs = (change.get("unified_diff", "") for change in changes.values())
    starts = [int(start) for diff in diffs for start in _HUNK_START.findall(diff)]
    return {"hunk_starts": starts} if starts else {}
