"""A streaming tool loop on Anthropic's SDK. Usage: anthropic_sdk.py URL messages"""

import sys

from anthropic import Anthropic, beta_tool

from task import PROMPT, SYSTEM, read_page


def messages(client: Anthropic) -> str:
    runner = client.beta.messages.tool_runner(
        model="claude-opus-5-5",
        max_tokens=2048,
        thinking={"type": "adaptive"},
        cache_control={"type": "ephemeral"},
        system=SYSTEM,
        messages=[{"role": "user", "content": PROMPT}],
        tools=[beta_tool(read_page)],
        stream=True,
    )
    return "".join(block.text for block in runner.until_done().content if block.type == "text")


if __name__ == "__main__":
    print(messages(Anthropic(base_url=sys.argv[1], api_key="test-key", max_retries=0)))
