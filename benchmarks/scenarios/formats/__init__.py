"""One renderer a harness: a story goes in, and the text of that harness's log comes out."""

from . import atif, claude_code, codex, gemini_cli, mini_swe_agent, opencode, openhands, swe_agent

FORMATS = {
    "atif": (".json", atif.render),
    "claude-code": (".jsonl", claude_code.render),
    "codex": (".jsonl", codex.render),
    "gemini-cli": (".json", gemini_cli.render),
    "mini-swe-agent": (".traj.json", mini_swe_agent.render),
    "opencode": (".json", opencode.render),
    "openhands": (".json", openhands.render),
    "swe-agent": (".traj", swe_agent.render_new),
    "swe-agent-old": (".traj", swe_agent.render_old),
}
