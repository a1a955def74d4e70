"""Takes a command's output from a terminal's screen, which is all that some harnesses show of it."""

import re
from dataclasses import replace

from stallwatch.monitor.merge.items import Exchange

_HEADING = re.compile(r"\A\s{0,9}(?:New Terminal Output|Current Terminal Screen):[ \t]{0,9}\n")
# A prompt with the echo of what was typed, which may go on in further lines.
_PROMPT = re.compile(
    r"^(?:\([\w.-]{1,40}\) )?[\w.-]{1,40}@[\w.-]{1,60}:[^\s#$]{0,300}[#$](?: .*)?$(?:\n> .*)*\n?", re.MULTILINE
)


def without_screen(exchange: Exchange) -> Exchange:
    """The exchange without the prompts and echoes in its result. They would make every call's result its own."""
    result = exchange.result
    screen = exchange.output
    if result is None or not exchange.action.in_shell or not (_HEADING.match(screen) or _PROMPT.match(screen)):
        return exchange
    typed = exchange.action.subject
    output = screen.replace(typed, "", 1) if "\n" in typed else screen
    output = _PROMPT.sub("", _HEADING.sub("", output))
    return replace(exchange, result=result.model_copy(update={"output": output, "size": result.size or len(screen)}))
