// A streaming tool loop on Anthropic's SDK.
import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import * as task from "./task.js";

const client = new Anthropic({ baseURL: task.url, apiKey: task.apiKey, maxRetries: 0 });
const message = await client.beta.messages.toolRunner({
	model: "claude-opus-5-5",
	max_tokens: 2048,
	thinking: { type: "adaptive" },
	cache_control: { type: "ephemeral" },
	system: task.system,
	messages: [{ role: "user", content: task.prompt }],
	tools: [
		betaZodTool({ name: task.name, description: task.description, inputSchema: task.schema, run: task.readPage }),
	],
	stream: true,
	thread: false, // Otherwise the history stays on the server, where Pleat cannot see it.
});

console.log(message.content.find((block) => block.type === "text").text);
