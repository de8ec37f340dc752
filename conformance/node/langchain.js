// A streaming tool loop on LangChain's agent.
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import * as task from "./task.js";

const agent = createAgent({
	model: new ChatOpenAI({
		model: "gpt-5",
		apiKey: task.apiKey,
		configuration: { baseURL: `${task.url}/v1` },
		useResponsesApi: task.dialect === "responses",
		maxRetries: 0,
	}),
	systemPrompt: task.system,
	tools: [tool(task.readPage, { name: task.name, description: task.description, schema: task.schema })],
});

// The "messages" mode is what makes the model stream.
const chunks = await agent.stream(
	{ messages: [{ role: "user", content: task.prompt }] },
	{ streamMode: ["messages", "values"], recursionLimit: 2 * task.maxRounds },
);
let last;
for await (const [mode, chunk] of chunks) {
	if (mode === "values") last = chunk.messages.at(-1);
}
console.log(last.text);
