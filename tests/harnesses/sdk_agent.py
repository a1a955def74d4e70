"""An agent on the Claude Agent SDK, with no code of ours."""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, query


async def main():
    options = ClaudeAgentOptions(allowed_tools=["Bash"], permission_mode="default")
    async for message in query(prompt=sys.argv[1], options=options):
        print(type(message).__name__)


asyncio.run(main())
