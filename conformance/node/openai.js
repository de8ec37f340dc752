// A streaming tool loop on OpenAI's SDK.
import OpenAI from "openai";
import { zodFunction, zodResponsesFunction } from "openai/helpers/zod";
import * as task from "./task.js";

const client = new OpenAI({ baseURL: `${task.url}/v1`, apiKey: task.apiKey, maxRetries: 0 });
const tool = { name: task.name, description: task.description, parameters: task.schema };

function chat() {
	const request = {
		model: "gpt-5",
		stream: true,
		messages: [
			{ role: "system", content: task.system },
			{ role: "user", content: task.prompt },
		],
		tools: [zodFunction({ ...tool, function: task.readPage })],
	};
	return client.chat.completions.runTools(request, { maxChatCompletions: task.maxRounds }).finalContent();
}

async function responses() {
	const input = [{ role: "user", content: task.prompt }];
	for (;;) {
		const stream = client.responses.stream({
			model: "gpt-5",
			instructions: task.system,
			input,
			tools: [zodResponsesFunction(tool)],
			store: false,
			include: ["reasoning.encrypted_content"],
		});
		const response = await stream.finalResponse();
		const calls = response.output.filter((item) => item.type === "function_call");
		if (calls.length === 0) return response.output_text;
		input.push(...response.output);
		for (const call of calls) {
			input.push({ type: "function_call_output", call_id: call.call_id, output: task.readPage(call.parsed_arguments) });
		}
	}
}

console.log(await { chat, responses }[task.dialect]());
