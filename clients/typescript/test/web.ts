// Calls over HTTP. clients/conformance starts the server.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { runInNewContext } from "node:vm";
import { Code as ConnectCode, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { build } from "esbuild";
import { Client, type ClientOptions, Code, collect, MemoryStoreService } from "recalld-client";

const url = process.env.HTTP_URL ?? assert.fail("HTTP_URL must name the server");
const open = (options: ClientOptions) => new Client({ url, orgId: randomUUID(), ...options });

for (const useBinaryFormat of [false, true]) {
  test(`Connect's own web client, ${useBinaryFormat ? "binary" : "JSON"}`, async () => {
    const transport = createConnectTransport({ baseUrl: url, useBinaryFormat });
    const memories = createClient(MemoryStoreService, transport);
    const scope = { orgId: randomUUID() };
    const { memory } = await memories.remember({ scope, memory: { content: "Aisle 🧠" } });
    const batches = await collect(memories.recall({ scope, query: "aisle" }));
    assert.deepEqual(batches[0]?.hits[0]?.memory?.createdAt, memory?.createdAt);
    assert.equal(batches[0]?.hits[0]?.memory?.content, "Aisle 🧠");
    for (const [failing, code] of [
      [() => memories.getMemory({ scope, id: "missing" }), ConnectCode.NotFound],
      [() => collect(memories.recall({ scope, limit: -1 })), ConnectCode.InvalidArgument],
    ] as const) {
      const error = await failing().then(() => assert.fail(), ConnectError.from);
      assert.equal(error.code, code);
      assert.equal((error.details[0] as { type: string }).type, "google.rpc.ErrorInfo");
    }
  });
}

test("a lost reply and a proxy's errors are retried, and the write is stored once", async () => {
  const failures = [
    () => Promise.reject(new TypeError("fetch failed")),
    () => new Response("<h1>Bad Gateway</h1>", { status: 502 }),
    () => new Response("{", { status: 503, headers: { "content-type": "application/json" } }),
  ];
  const client = open({
    fetch: async (input, init) => {
      const response = await fetch(input, init);
      return failures.shift()?.() ?? response;
    },
  });
  const session = { sessionId: "s1" };
  await client.ingest({ session, messages: { role: "user", content: "Hi" } });
  assert.deepEqual([failures, (await client.getStats({ session })).messageCount], [[], 1n]);
});

test("a wait ends by timeout, signal or close", async () => {
  const headers: Headers[] = [];
  const client = open({
    apiKey: "key",
    fetch: (_, init) =>
      new Promise((_, reject) => {
        headers.push(new Headers(init?.headers));
        const fail = () => reject(init?.signal?.reason);
        if (init?.signal?.aborted) fail();
        init?.signal?.addEventListener("abort", fail);
      }),
  });
  const late = { code: Code.DEADLINE_EXCEEDED };
  await assert.rejects(client.forget({}, { timeoutMs: 50 }), late);
  assert.match(headers[0]?.get("connect-timeout-ms") ?? "", /^\d\d?$/);
  assert.equal(headers[0]?.get("authorization"), "Bearer key");
  await assert.rejects(client.recallAll({}, { timeoutMs: 50 }), late);
  const stop = new AbortController();
  const stopped = client.forget({}, { signal: stop.signal });
  stop.abort();
  await assert.rejects(stopped, { code: Code.CANCELLED });
  const waiting = client.recallAll();
  client.close();
  await assert.rejects(waiting, { code: Code.CANCELLED });
});

test("a request over maxMessageBytes is not sent", async () => {
  const client = open({ maxMessageBytes: 100, fetch: () => assert.fail() });
  const query = "x".repeat(200);
  await assert.rejects(client.recallAll({ query }), { code: Code.RESOURCE_EXHAUSTED });
  await assert.rejects(client.forget({ id: query }), { code: Code.RESOURCE_EXHAUSTED });
});

test("a bundle for browsers runs with only the web's globals", async () => {
  const { outputFiles, metafile } = await build({
    entryPoints: [fileURLToPath(new URL("page.js", import.meta.url))],
    platform: "browser",
    bundle: true,
    globalName: "page",
    metafile: true,
    write: false,
  });
  assert.doesNotMatch(Object.keys(metafile.inputs).join(), /@grpc|node:/);
  const names = `AbortController Blob console crypto DOMException fetch Headers performance
    ReadableStream setTimeout clearTimeout TextDecoder TextEncoder TransformStream URL Uint8Array`;
  const globals = names.split(/\s+/).map((name) => [name, Reflect.get(globalThis, name)]);
  const page = runInNewContext(`${outputFiles[0]?.text}; page`, Object.fromEntries(globals));
  assert.equal(await page.visit(url, randomUUID()), "ok");
});
