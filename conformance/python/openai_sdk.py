"""A streaming tool loop on OpenAI's SDK. Usage: openai_sdk.py URL chat|responses"""

import json
import sys
from typing import cast

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam, ResponseInputParam

from task import PROMPT, SYSTEM, read_page

SCHEMA: dict[str, object] = {"type": "object", "properties": {"page": {"type": "integer"}}}


def chat(client: OpenAI) -> str:
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": PROMPT},
    ]
    while True:
        with client.chat.completions.stream(
            model="gpt-5",
            messages=messages,
            tools=[{"type": "function", "function": {"name": "read_page", "parameters": SCHEMA}}],
        ) as stream:
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            return message.content or ""
        # Applications append the SDK's own object, null fields and all.
        messages.append(cast(ChatCompletionMessageParam, message))
        for call in message.tool_calls:
            page = read_page(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": page})


def responses(client: OpenAI) -> str:
    items: ResponseInputParam = [{"role": "user", "content": PROMPT}]
    while True:
        with client.responses.stream(
            model="gpt-5",
            instructions=SYSTEM,
            input=items,
            tools=[{"type": "function", "name": "read_page", "parameters": SCHEMA, "strict": False}],
            store=False,
            include=["reasoning.encrypted_content"],
        ) as stream:
            response = stream.get_final_response()
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        items.extend(cast(ResponseInputItemParam, item) for item in response.output)
        for call in calls:
            page = read_page(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": page})


if __name__ == "__main__":
    url, dialect = sys.argv[1:]
    loop = {"chat": chat, "responses": responses}[dialect]
    print(loop(OpenAI(base_url=f"{url}/v1", api_key="test-key", max_retries=0)))
