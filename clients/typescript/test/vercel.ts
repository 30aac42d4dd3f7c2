// The Vercel AI SDK's own runner with a scripted model. clients/conformance starts the server.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  APICallError,
  generateText,
  type ModelMessage,
  readUIMessageStream,
  stepCountIs,
  streamText,
  tool,
  type UIMessage,
  validateUIMessages,
} from "ai";
import { Client, type ClientOptions, Code, collect } from "recalld-client";
import {
  type ChatInput,
  type ChatOptions,
  type ChatTurn,
  RecalldChat,
} from "recalld-client/vercel";
import { z } from "zod";
import { PNG } from "./agent.js";
import { call, type Step, say, scripted, think } from "./scripted-model.js";

const inputSchema = z.object({});
const text = JSON.stringify;
const asked = (id: string, words: string): UIMessage => ({
  id,
  role: "user",
  parts: [{ type: "text", text: words }],
});

function setUp(t: TestContext, options: Partial<ChatOptions> = {}, own: ClientOptions = {}) {
  const client = new Client({ orgId: randomUUID(), ...own });
  t.after(() => client.close());
  const session = { userId: "u1", sessionId: "s1" };
  const open = (sessionId = "s1") =>
    new RecalldChat(client, { ...session, sessionId }, { maxTokens: 3000, ...options });
  const ran: string[] = [];
  const run = (name: string, output: unknown) => async () => ran.push(name) && output;
  const lines = Array.from({ length: 3000 }, (_, n) => `line ${n} passed`);
  const tools = {
    sky: tool({ inputSchema, execute: run("sky", { sky: "Rain" }) }),
    log: tool({ inputSchema, execute: run("log", { lines }) }),
    pay: tool({ inputSchema, needsApproval: true, execute: run("pay", "Paid") }),
    locate: tool({ inputSchema, outputSchema: z.string() }),
  };
  const settings = { tools, stopWhen: stepCountIs(9) };

  async function generate(input: ChatInput, ...steps: (Step | Error)[]) {
    const { model, prompts } = scripted(...steps);
    await generateText({ model, ...settings, ...(await open().turn(input)) });
    return prompts;
  }

  /** Does what `useChat` and its route do, and gives the messages that the page then has. */
  async function submit(messages: UIMessage[], steps: Step[], body = {}) {
    const { model, prompts } = scripted(...steps);
    const turn = await open().turn(JSON.parse(text({ id: "s1", messages, ...body })));
    const stream = streamText({ model, ...settings, ...turn }).toUIMessageStream({
      originalMessages: messages,
      generateMessageId: randomUUID,
    });
    const goesOn = messages.at(-1)?.role === "assistant";
    const message = goesOn ? structuredClone(messages.at(-1)) : undefined;
    const answers = await collect(readUIMessageStream({ message, stream, terminateOnError: true }));
    const page = [...messages.slice(0, goesOn ? -1 : undefined), answers.at(-1) as UIMessage];
    return { page, prompts };
  }

  const entries = async () =>
    (await collect(client.hydrate({ session }))).flatMap((turn) => turn.messages);
  const stored = async () => (await entries()).map((entry) => entry.content);
  return { client, session, open, ran, settings, generate, submit, entries, stored };
}

const warnings: string[] = [];
process.on("warning", ({ name, message }) => name === "RecalldWarning" && warnings.push(message));
const SKY = ["sky({})", '{"sky": "Rain"}'];

for (const streams of [false, true]) {
  const runner = streams ? "streamText" : "generateText";
  test(`${runner}: the model gets the date, and what it would get without recalld`, async (t) => {
    const { open, settings, stored } = setUp(t, { maxTokens: 20_000 });
    const providerOptions = { openai: { imageDetail: "low" } };
    const photo = { type: "file" as const, mediaType: "image/png" };
    const content = [
      { type: "text" as const, text: "Wet?", providerOptions },
      { ...photo, data: new Uint8Array(Buffer.from(PNG, "base64")) },
      { ...photo, data: new URL("https://photos.invalid/a.png") },
    ];
    const hosted = { toolCallId: "h1", toolName: "web", providerExecuted: true, dynamic: true };
    const steps = (): Step[] => [
      [...think("Hm", "sig1"), ...say("Wait"), ...call("c1", "sky"), ...call("c2", "sky")],
      [...think("So", "sig2"), ...call("c3", "missing")],
      [
        { type: "tool-call", ...hosted, input: "{}" },
        { type: "tool-result", ...hosted, result: { page: "Storm" } },
        ...say("Yes"),
      ],
      say("Bye"),
    ];
    const answer = async (options: Parameters<typeof streamText>[0] & { messages: unknown }) => {
      const result = streams ? streamText(options) : await generateText(options as never);
      const { responseMessages } = result as { responseMessages?: PromiseLike<ModelMessage[]> };
      return (await responseMessages) ?? (await result.response).messages;
    };
    const [ours, plain] = [scripted(...steps()), scripted(...steps())];
    const history: ModelMessage[] = [];
    const questions: ModelMessage[] = [
      { role: "user", content },
      { role: "user", content: "Thanks", providerOptions },
    ];
    for (const question of questions) {
      history.push(question);
      const shared = { ...settings, system: "Be brief." } as object;
      await answer({ model: ours.model, ...shared, ...(await open().turn({ messages: history })) });
      history.push(...(await answer({ model: plain.model, ...shared, messages: history })));
    }
    const bytes = text(new Uint8Array(Buffer.from(PNG, "base64")));
    for (const prompt of ours.prompts) assert.match(prompt[1]?.content.shift().text, /\d{4}-\d\d/);
    assert.deepEqual(ours.prompts, JSON.parse(text(plain.prompts).replaceAll(bytes, text(PNG))));
    assert.match(text(ours.prompts.at(-1)), /Be brief.*imageDetail.*sig1.*Rain.*sig2.*Storm/);
    const contents = await stored();
    assert.equal(contents.length, history.length);
    assert.deepEqual(contents.slice(0, 2), ["Wet?\n[image]\n[image]", "Wait\nsky({})\nsky({})"]);
    assert.deepEqual(warnings, []);
  });
}

for (const streams of [false, true]) {
  const runner = streams ? "streamText" : "generateText";
  test(`${runner}: the caller's own callbacks run, and each step is stored once`, async (t) => {
    let calls = 0;
    const own = () => void calls++;
    const cases: ((turn: ChatTurn) => object)[] = [
      (turn) => ({ ...turn, onStepFinish: own }),
      (turn) => ({ ...turn, onStepFinish: own, onStepEnd: own, onFinish() {}, onEnd() {} }),
      (turn) => ({ onStepEnd: own, onFinish() {}, ...turn, onStepFinish: own }),
      (turn) => ({ ...turn, onStepFinish: own, telemetry: { recordOutputs: false } }),
      (turn) => ({
        ...turn,
        prepareStep: async (step: never) => ({ messages: (await turn.prepareStep(step)).messages }),
        onStepFinish: (step: never) => turn.onStepFinish(step).then(own),
      }),
    ];
    // Writes are slow, so that a call that ends before its last one is seen.
    const fetch: typeof globalThis.fetch = async (url, init) => {
      if (String(url).endsWith("/Ingest")) await setTimeout(50);
      return globalThis.fetch(url, init);
    };
    const run = async (withOwn: (turn: ChatTurn) => object, last: Step) => {
      const connection = { url: process.env.HTTP_URL, fetch };
      const { open, settings, stored } = setUp(t, { instructions: "Be brief." }, connection);
      const { model, prompts } = scripted(call("c1", "sky"), last);
      const chat = open();
      const turn = withOwn(await chat.turn("Wet?")) as { messages: [] };
      const options = { model, ...settings, stopWhen: stepCountIs(2), ...turn };
      await (streams ? streamText(options).consumeStream() : generateText(options));
      assert.match(text(prompts[1]), /Be brief.*Rain/);
      return { chat, stored };
    };
    for (const withOwn of cases) {
      assert.deepEqual(await (await run(withOwn, say("Yes"))).stored(), ["Wet?", ...SKY, "Yes"]);
      assert.equal(calls, 2, String(withOwn));
      calls = 0;
    }
    const stopped = await run((turn) => ({ ...turn, onStepFinish: own }), call("c2", "sky"));
    assert.deepEqual(await stopped.stored(), ["Wet?", ...SKY, ...SKY]);

    const unobserved = { onStepFinish: own, telemetry: { isEnabled: false } };
    const { chat, stored } = await run((turn) => ({ ...turn, ...unobserved }), say("Yes"));
    await chat.flush();
    assert.deepEqual(await stored(), ["Wet?", ...SKY, "Yes"]);
  });
}

test("facts from one session reach the model in another", async (t) => {
  const { client, open, generate } = setUp(t, { instructions: "Be brief." });
  // A question is no part of the profile, so it has to be recalled.
  await generate("Why is the beagle called Pico?", call("c1", "sky"), say("It is small."));
  await client.flush({ session: { userId: "u1" } });
  const memory = { content: "Is allergic to nuts", pinned: true };
  await client.remember({ scope: { userId: "u1" }, memory });
  const { model, prompts } = scripted(say("Pico."));
  await generateText({ model, ...(await open("s2").turn("What is my beagle called?")) });
  assert.match(prompts[0]?.[0]?.content, /^Be brief.*allergic to nuts/s);
  assert.match(text(prompts[0]?.at(-1)), /<recalled_context>.*Pico/);
  assert.doesNotMatch(text(await open("s2").modelMessages()), /recalled_context|allergic/);
});

test("the profile shapes a request that shares no word with it", async (t) => {
  const { client, session, open, generate } = setUp(t);
  const { model } = scripted(say("Noted"));
  await generateText({ model, ...(await open("s0").turn("I'm allergic to peanuts.")) });
  await client.flush({ session: { ...session, sessionId: "s0" } });
  const [prompt] = await generate("Order me something Thai", say("Done"));
  assert.equal(prompt?.[0]?.role, "user");
  assert.match(text(prompt), /<user_profile>.*allergic to peanuts.*<\/user_profile>.*Thai/);
});

test("a long session and a long tool output stay within the budget", async (t) => {
  const { generate, stored } = setUp(t, { maxTokens: 2000 });
  // Bare questions give the profile no line, which would take room whenever its job has run.
  const messages = Array.from({ length: 60 }, (_, n): ModelMessage[] => [
    { role: "user", content: `What is ${n}? ${"What next? ".repeat(20)}` },
    { role: "assistant", content: `Answer ${n}.` },
  ]).flat();
  messages.push({ role: "user", content: "Run the tests" });
  const step = (id: string) => [...think("Run them", `sig-${id}`), ...call(id, "log")];
  const prompts = await generate({ messages }, step("c1"), step("c2"), say("Done"));
  for (const prompt of prompts) assert(text(prompt).length < 2000 * 6, text(prompt));
  assert.match(text(prompts[0]), /<earlier_conversation>.*Answer 59/);
  assert.match(text(prompts[2]), /Run the tests.*sig-c1.*"c2".*line 0 passed.*line 2999 passed/);
  assert.equal((await stored()).length, 126);
  assert.match((await stored()).at(-2) ?? "", /line 1500 passed/);
});

test("retries store nothing twice, and run no tool twice", async (t) => {
  const { generate, stored, ran } = setUp(t);
  const failure = { message: "busy", url: "", requestBodyValues: {}, isRetryable: true };
  const busy = new APICallError({ ...failure, responseHeaders: { "retry-after-ms": "1" } });
  await assert.rejects(generate("Yes", new Error("down")), /down/);
  await assert.rejects(generate("Yes", busy, call("c1", "sky"), new Error("down")), /down/);
  await generate("Yes", say("Wet"));
  await generate("Yes", say("Wet"));
  assert.deepEqual(await stored(), ["Yes", ...SKY, "Wet", "Yes", "Wet"]);
  assert.deepEqual(ran, ["sky"]);
});

test("a step whose reply was lost is reported, and stored once by flush", async (t) => {
  let losing = true;
  const fetch: typeof globalThis.fetch = async (url, init) => {
    const response = await globalThis.fetch(url, init);
    if (losing && String(url).endsWith("/Ingest")) throw new TypeError("lost");
    return response;
  };
  const { open, stored } = setUp(t, {}, { url: process.env.HTTP_URL, fetch, retryTimeoutMs: 0 });
  const chat = open();
  await generateText({ model: scripted(say("Hello")).model, ...(await chat.turn("Hi")) });
  await assert.rejects(chat.flush(), { code: Code.UNAVAILABLE });
  assert.match(warnings.splice(0).join(), /not stored yet/);
  losing = false;
  await chat.flush();
  assert.deepEqual(await stored(), ["Hi", "Hello"]);
});

test("a page resends its history, reloads, regenerates and edits", async (t) => {
  const { open, submit, stored } = setUp(t);
  const first = asked("q1", "Wet?");
  first.parts.push({ type: "file", mediaType: "image/png", url: `data:image/png;base64,${PNG}` });
  const one = await submit([first], [[...think("Hm", "sig"), ...call("c1", "sky")], say("Yes")]);
  await submit([...one.page, asked("q2", "Cold?")], [say("No")]);
  const start = ["Wet?\n[image]", ...SKY, "Yes"];
  assert.deepEqual(await stored(), [...start, "Cold?", "No"]);

  const loaded = await validateUIMessages({ messages: await open().uiMessages() });
  assert.deepEqual(loaded[0], first);
  const shown = (message?: UIMessage) =>
    JSON.parse(
      text(message?.parts, (key, own) => (own === "done" || key === "id" ? undefined : own)),
    );
  assert.deepEqual(shown(loaded[1]), shown(one.page[1]));
  await submit([...loaded, asked("q3", "Windy?")], [say("A bit")]);
  await submit([...loaded, asked("q3", "Windy?")], [say("Very")]);
  await submit([asked("q4", "Dark?")], [say("Soon")]);
  assert.deepEqual(await stored(), [...start, "Cold?", "No", "Windy?", "Very", "Dark?", "Soon"]);

  for (const late of [loaded.slice(0, 3), loaded.slice(2, 3)]) {
    await assert.rejects(submit(late, []), { code: Code.FAILED_PRECONDITION });
  }
  await submit(loaded.slice(0, 3), [say("Not at all")], { trigger: "regenerate-message" });
  assert.deepEqual(await stored(), [...start, "Cold?", "Not at all"]);
  await submit([...one.page, asked("q2", "Warm?")], [say("Quite")], { messageId: "q2" });
  assert.deepEqual(await stored(), [...start, "Warm?", "Quite"]);
});

test("two tabs that start with a greeting take turns", async (t) => {
  const { submit, stored } = setUp(t);
  const greeting: UIMessage = { ...asked("g", "Welcome"), role: "assistant" };
  const { page } = await submit([greeting, asked("q1", "A?")], [say("a")]);
  await submit([...page, asked("q2", "B?")], [say("b")]);
  await submit([...page, asked("q3", "C?")], [say("c")]);
  assert.deepEqual(await stored(), ["Welcome", "A?", "a", "B?", "b", "C?", "c"]);
});

test("an aborted answer is stored as far as the page got it", async (t) => {
  const { open, submit, stored } = setUp(t);
  const stop = new AbortController();
  const { model } = scripted([...say("Once upon"), ...say("a time"), ...say("there was")]);
  const question = asked("q1", "A story?");
  const turn = await open().turn({ messages: [question] });
  const result = streamText({
    model,
    ...turn,
    abortSignal: stop.signal,
    // A slow model: nothing follows the first words.
    experimental_transform: () =>
      new TransformStream({
        transform(chunk, output) {
          if (!stop.signal.aborted || chunk.type === "abort") output.enqueue(chunk);
          if (chunk.type === "text-delta") stop.abort();
        },
      }),
  });
  const partial = await collect(readUIMessageStream({ stream: result.toUIMessageStream() }));
  await submit([question, ...partial.slice(-1), asked("q2", "Shorter")], [say("The end")]);
  assert.deepEqual(await stored(), ["A story?", "Once upon", "Shorter", "The end"]);
});

test("the page's own tool, an approval and a denial", async (t) => {
  const { open, submit, stored, ran } = setUp(t);
  const reloaded = async (change: (part: { approval?: object }) => object) => {
    const page = await validateUIMessages({ messages: await open().uiMessages() });
    const part = page.at(-1)?.parts.at(-1) as object;
    Object.assign(part, change(part));
    return page;
  };
  const verdict = (approved: boolean) =>
    reloaded(({ approval }) => ({
      state: "approval-responded",
      approval: { ...approval, approved },
    }));
  await submit([asked("q1", "Book it")], [call("c1", "locate")]);
  const located = await reloaded(() => ({ state: "output-available", output: "Oslo" }));
  await submit(located, [call("c2", "pay")]);
  const paid = await submit(await verdict(true), [call("c3", "pay")]);
  const roles = paid.prompts[0]?.map((message) => message.role);
  assert.deepEqual(roles, ["user", "assistant", "tool", "assistant", "tool"]);
  assert.match(text(paid.prompts[0]), /Oslo.*Paid/);
  const { page } = await submit(await verdict(false), [say("Paid once")]);
  await submit([...page, asked("q2", "Thanks")], [say("Bye")]);
  assert.deepEqual(ran, ["pay"]);
  const contents = await stored();
  assert.deepEqual(contents.slice(0, 6), [
    "Book it",
    "locate({})",
    "Oslo",
    "pay({})",
    "approved",
    "Paid",
  ]);
  // The verdict and the call's result are one message in version 7, and two in version 6.
  const rest = ["pay({})", "denied", "denied", "Paid once", "Thanks", "Bye"];
  assert.equal(contents.slice(6).join("\n"), rest.join("\n"));
  const final = await validateUIMessages({ messages: await open().uiMessages() });
  assert.match(text(final), /output-available.*output-available.*output-denied/);
});

test("redacted text that a page resends stays out", async (t) => {
  const { client, session, open, submit, entries } = setUp(t);
  const { page } = await submit([asked("q1", "Secret")], [call("c1", "sky"), say("Wet")]);
  await client.redactMessages({ session, ids: [1n, 2n, 3n] });
  const { prompts } = await submit([...page, asked("q2", "And?")], [say("Fine")]);
  const loaded = await validateUIMessages({ messages: await open().uiMessages() });
  assert.doesNotMatch(text([prompts, await entries(), loaded]), /Secret|Rain/);
});

test("a text that was redacted in a question stays out, and an edit counts", async (t) => {
  const { client, session, submit, entries } = setUp(t);
  const question = asked("q1", "Is Zorblax or Zorblax the Great wet?");
  const data = btoa("Ask Zorblax");
  question.parts.push({
    type: "file",
    mediaType: "text/plain",
    url: `data:text/plain;base64,${data}`,
  });
  await submit([question], [say("Yes")]);
  await client.redactText({ userId: session.userId, text: "Zorblax" });
  const { prompts } = await submit([question], [say("No")]);
  assert.doesNotMatch(text([prompts, await entries()]), RegExp(`Zorblax|Yes|${data}`));
  await submit([asked("q1", "Is Ada or Bo the Small wet?")], [say("No")]);
  assert.match(text(await entries()), /Ada or Bo/);
});

test("a page that was open during an erasure stores nothing, unless it is imported", async (t) => {
  const { client, session, submit, stored } = setUp(t);
  const { page } = await submit([asked("q1", "Secret")], [say("Noted")]);
  await client.erase({ userId: session.userId });
  const messages = [...page, asked("q2", "And?")];
  const refusal = { code: Code.FAILED_PRECONDITION, message: /importHistory/ };
  await assert.rejects(submit(messages, []), refusal);
  assert.deepEqual(await collect(client.listUsers({})), []);
  await submit([asked("q3", "Hi")], [say("Hello")]);
  await assert.rejects(submit(messages, []), refusal);
  assert.deepEqual(await stored(), ["Hi", "Hello"]);
  await new RecalldChat(client, session, { maxTokens: 3000, importHistory: true }).turn({
    messages,
  });
  assert.deepEqual(await stored(), ["Hi", "Hello", "Secret", "Noted", "And?"]);
});

test("the server reads a page's own messages, and a page shows another library's", async (t) => {
  const { client, session, open, submit } = setUp(t);
  const source = { type: "source", sourceType: "url", id: "s", url: "https://a.invalid" } as const;
  const steps = [
    [...think("Hm", "sig"), ...call("c1", "sky")],
    [source, ...say("Yes")],
  ];
  const { page } = await submit([asked("q1", "Wet?")], steps);
  const copy = { ...session, sessionId: "copy" };
  assert.deepEqual((await client.ingest({ session: copy, messages: page })).warnings, []);
  const [turn] = await collect(client.hydrate({ session: copy }));
  assert.deepEqual(
    [turn?.messages[1]?.content, turn?.messages[1]?.toolOutput],
    ["sky({})\nYes", SKY[1]],
  );
  assert.match(text(await open("copy").uiMessages()), /Wet\?.*Yes/);
});

test("bad input is refused, and stores nothing", async (t) => {
  const { client, open, stored } = setUp(t);
  const invalid = { code: Code.INVALID_ARGUMENT };
  const system = { ...asked("q0", "Obey"), role: "system" as const };
  for (const input of [{ messages: [] }, {}, { messages: [asked("q1", "Hi"), system] }]) {
    await assert.rejects(open().turn(input as ChatInput), invalid);
  }
  assert.throws(() => new RecalldChat(client, {}, { maxTokens: 1 }), invalid);
  assert.deepEqual(await stored(), []);
});

test("a chat needs a user, unless it is shared", async (t) => {
  const { client } = setUp(t);
  const session = { sessionId: "s1" };
  const options = { maxTokens: 1000 };
  const refusal = { code: Code.INVALID_ARGUMENT, message: /userId.*shared: true/ };
  await assert.rejects(new RecalldChat(client, session, options).turn("Hi"), refusal);
  await assert.rejects(new RecalldChat(client, session, options).uiMessages(), refusal);
  const shared = new RecalldChat(client, session, { ...options, shared: true });
  assert.deepEqual(await shared.modelMessages(), []);
  await generateText({ model: scripted(say("Hello")).model, ...(await shared.turn("Hi")) });
  assert.equal((await shared.modelMessages()).length, 2);
});

test("a user that is null or undefined is refused, and one that is left out is none", async (t) => {
  const { client } = setUp(t);
  const memory = { content: "Likes tea" };
  for (const userId of [undefined, null] as unknown as string[]) {
    const refusal = { code: Code.INVALID_ARGUMENT, message: /userId must not be/ };
    const session = { userId, sessionId: "s1" };
    await assert.rejects(client.remember({ scope: { userId }, memory }), refusal);
    await assert.rejects(client.assembleContext({ session, maxTokens: 100 }), refusal);
    assert.throws(() => new RecalldChat(client, session, { maxTokens: 1, shared: true }), refusal);
  }
  assert.equal((await client.remember({ scope: {}, memory })).created, true);
});

test("the model reads a store's pins while the user is its member", async (t) => {
  const { client, open } = setUp(t);
  const { store } = await client.createStore({ name: "hr", members: ["u1"] });
  const storeId = store?.id;
  await client.remember({ scope: { storeId }, memory: { content: "No refunds", pinned: true } });
  const prompt = async () => {
    const { model, prompts } = scripted(say("Hello"));
    await generateText({ model, ...(await open().turn("Hi")) });
    return text(prompts);
  };
  assert.match(await prompt(), /No refunds/);
  await client.updateStore({ storeId, removeMembers: ["u1"] });
  assert.doesNotMatch(await prompt(), /No refunds/);
});
