"""One renderer a harness: a story goes in, and the text of that harness's log comes out."""

from . import (
    atif,
    claude_code,
    cline,
    codex,
    copilot_cli,
    cursor,
    gemini_cli,
    mini_swe_agent,
    opencode,
    openhands,
    pi,
    qwen_code,
    swe_agent,
)

FORMATS = {
    "atif": (".json", atif.render),
    "claude-code": (".jsonl", claude_code.render),
    "cline": (".messages.json", cline.render),
    "cline-task": (".json", cline.render_task),
    "codex": (".jsonl", codex.render),
    "copilot-cli": (".jsonl", copilot_cli.render),
    "cursor": (".jsonl", cursor.render),
    "gemini-cli": (".json", gemini_cli.render),
    "mini-swe-agent": (".traj.json", mini_swe_agent.render),
    "openclaw": (".jsonl", pi.render_openclaw),
    "opencode": (".json", opencode.render),
    "openhands": (".json", openhands.render),
    "pi": (".jsonl", pi.render),
    "qwen-code": (".jsonl", qwen_code.render),
    "swe-agent": (".traj", swe_agent.render_new),
    "swe-agent-old": (".traj", swe_agent.render_old),
}
