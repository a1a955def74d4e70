"""Tool calls that a model wrote into its text, for a harness that does not use the API's own."""

import re

from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.sources.readers.provider import arguments_of


def marked_calls(text: str) -> list[tuple[str, Json]]:
    """Each call's tool and arguments, in the notations of OpenHands and of Terminus, which no prose has.

    >>> marked_calls("<function=bash>\\n<parameter=command>ls</parameter>\\n</function>")
    [('bash', {'command': 'ls'})]
    >>> marked_calls('Now: {"commands": [{"keystrokes": "ls"}], "task_complete": true}')
    [('bash_command', {'keystrokes': 'ls'}), ('mark_task_complete', {})]
    """
    functions = [(tool, dict(_elements("parameter=", body))) for tool, body in _elements("function=", text)]
    return functions or _terminus_calls(text)


def fenced_calls(text: str) -> list[tuple[str, Json]]:
    """A reply's one block of shell. Prose has those too, so it is a call only if something answered it."""
    blocks = (block.partition("\n") for block in text.split("```")[1::2])
    commands = [command for language, _, command in blocks if language.strip() in ("bash", "sh", "mswea_bash_command")]
    return [("bash", {"command": commands[0].strip()})] if len(commands) == 1 else []


def _terminus_calls(text: str) -> list[tuple[str, Json]]:
    """Under the names that Terminus gives them when it lists them as calls."""
    if "<commands>" in text:
        commands = [{"keystrokes": keys} for _, keys in _elements("keystrokes", text)]
        is_complete = "<task_complete>true" in text
    elif '"commands"' in text:
        reply = arguments_of(text[text.find("{") : text.rfind("}") + 1])
        listed = reply["commands"] if isinstance(reply.get("commands"), list) else []
        commands = [command for command in listed if isinstance(command, dict) and "keystrokes" in command]
        is_complete = reply.get("task_complete") is True
    else:
        return []
    calls = [("bash_command", command) for command in commands]
    return [*calls, ("mark_task_complete", {})] if is_complete else calls


def _elements(tag: str, text: str) -> list[tuple[str, str]]:
    """What follows the tag within its brackets, and the content. The last may lack its end, a stop sequence."""
    elements = []
    for rest in text.split(f"<{tag}")[1:]:
        if opening := re.match(r"([^<>\n]{0,100})>", rest):
            elements.append((opening[1], rest[opening.end() :].partition(f"</{tag.rstrip('=')}>")[0]))
    return elements
