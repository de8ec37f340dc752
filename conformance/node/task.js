// The task that every client performs: read pages until the model has had enough.
// Each script is run as `node SCRIPT URL DIALECT`, and prints the model's last words.
import { z } from "zod";

export const [url, dialect] = process.argv.slice(2);
export const apiKey = "test-key";
export const prompt = "Read the handbook page by page.";
export const system = "You are a careful reader.";
export const maxRounds = 100;

export const name = "read_page";
export const description = "Read one page of the handbook.";
export const schema = z.object({ page: z.number() });

export function readPage({ page }) {
	const rule = (_, n) => `Page ${page}, rule ${n}: keep each ledger in date order.`;
	return Array.from({ length: 30 }, rule).join("\n");
}
