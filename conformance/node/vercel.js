// A streaming tool loop on the Vercel AI SDK. With a third argument, "stored", it
// keeps the SDK's default of referring to items on the server.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { isStepCount, streamText, tool } from "ai";
import * as task from "./task.js";

const settings = { baseURL: `${task.url}/v1`, apiKey: task.apiKey };
const models = {
	chat: createOpenAI(settings).chat("gpt-5"),
	responses: createOpenAI(settings).responses("gpt-5"),
	messages: createAnthropic(settings)("claude-opus-5-5"),
};

const result = streamText({
	model: models[task.dialect],
	instructions: task.system,
	prompt: task.prompt,
	tools: { [task.name]: tool({ description: task.description, inputSchema: task.schema, execute: task.readPage }) },
	stopWhen: isStepCount(task.maxRounds),
	maxRetries: 0,
	providerOptions: process.argv[4] === "stored" ? {} : { openai: { store: false } },
	onError({ error }) {
		console.error(error);
		process.exitCode = 1;
	},
});

console.log(await result.text);
const bypass = (await result.response).headers["x-pleat-bypass"];
if (bypass) console.log(`X-Pleat-Bypass: ${bypass}`);
