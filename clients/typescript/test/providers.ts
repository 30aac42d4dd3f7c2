// Whole turns through the providers' official SDKs. clients/conformance starts the servers.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { Client, ContextFormat, collect } from "recalld-client";

const baseURL = process.env.PROVIDERS_URL;
assert(baseURL, "PROVIDERS_URL must name the fake providers");
const openai = new OpenAI({ baseURL, apiKey: "fake" });
const anthropic = new Anthropic({ baseURL, apiKey: "fake" });
const google = new GoogleGenAI({
  vertexai: false,
  apiKey: "fake",
  httpOptions: { baseUrl: baseURL },
});
const model = "fake";
const session = { userId: "u1", sessionId: "s1" };
const request = { session, maxTokens: 4000, instructions: "Be brief." };

const calls: Record<string, (client: Client) => Promise<object>> = {
  async chat(client) {
    const context = await client.assembleContext({ ...request, format: "openai_chat" });
    return openai.chat.completions.create({ model, ...context.prompt });
  },
  async responses(client) {
    const context = await client.assembleContext({ ...request, format: "openai_responses" });
    return (await openai.responses.create({ model, ...context.prompt })).output;
  },
  async anthropic(client) {
    const context = await client.assembleContext({ ...request, format: ContextFormat.ANTHROPIC });
    return anthropic.messages.create({ model, max_tokens: 100, ...context.prompt });
  },
  async gemini(client) {
    const context = await client.assembleContext({ ...request, format: "gemini" });
    return google.models.generateContent({ model, ...context.prompt });
  },
};

for (const [name, call] of Object.entries(calls)) {
  test(`two turns with ${name}`, async (t) => {
    const client = new Client({ orgId: randomUUID() });
    t.after(() => client.close());
    for (const content of ["Hello", "Thanks"]) {
      await client.ingest({ session, messages: { role: "user", content } });
      const { warnings } = await client.ingest({ session, messages: await call(client) });
      assert.deepEqual(warnings, []);
    }
    const turns = await collect(client.hydrate({ session }));
    assert.deepEqual(
      turns.map((turn) => turn.messages.at(-1)?.content),
      ["It is sunny.", "It is sunny."],
    );
  });
}
