// Failures that a real server can't be made to give on demand.
import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import { create, type DescMethod, fromBinary, toBinary } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { AnySchema, DurationSchema } from "@bufbuild/protobuf/wkt";
import * as grpc from "@grpc/grpc-js";
import {
  Client,
  type ClientOptions,
  Code,
  collect,
  ErrorReason,
  type ForgetRequest,
  MemoryStoreService,
  PersistentMemory,
} from "recalld-client";

type Failure = Partial<grpc.StatusObject>;
const unavailable = { code: Code.UNAVAILABLE, details: "down" };

/** `failures` are for each Forget in turn, and `recalls` the ids of each Recall: all but the last break off. */
async function serve(
  t: TestContext,
  script: { failures?: Failure[]; recalls?: string[] },
  options: ClientOptions = {},
) {
  const { failures = [], recalls = [] } = script;
  const forgets: ForgetRequest[] = [];
  const server = new grpc.Server();
  const handle = (method: DescMethod, type: string, handler: grpc.UntypedHandleCall) =>
    server.register(
      `/${MemoryStoreService.typeName}/${method.name}`,
      handler,
      (reply: Record<string, unknown>) =>
        Buffer.from(toBinary(method.output, create(method.output, reply))),
      (bytes) => fromBinary(method.input, bytes),
      type,
    );
  const forget: grpc.handleUnaryCall<ForgetRequest, object> = (call, reply) => {
    forgets.push(call.request);
    reply(failures.shift() ?? null, {});
  };
  const recall: grpc.handleServerStreamingCall<object, object> = async (call) => {
    const ids = recalls.shift();
    if (!ids) return;
    for (const id of ids) call.write({ hits: [{ memory: { id } }] });
    if (recalls.length > 0) call.emit("error", unavailable);
    else call.end();
  };
  handle(MemoryStoreService.method.forget, "unary", forget);
  handle(MemoryStoreService.method.recall, "serverStream", recall);
  const port = await promisify(server.bindAsync.bind(server))(
    "127.0.0.1:0",
    grpc.ServerCredentials.createInsecure(),
  );
  const client = new Client({ ...options, address: `127.0.0.1:${port}` });
  t.after(() => {
    client.close();
    server.forceShutdown();
  });
  return { client, forgets };
}

function rateLimited(delay: { seconds?: bigint; nanos?: number }): Failure {
  const field = (number: number, bytes: Uint8Array) =>
    new BinaryWriter().tag(number, WireType.LengthDelimited).bytes(bytes).finish();
  const advice = create(AnySchema, {
    typeUrl: "type.googleapis.com/google.rpc.RetryInfo",
    value: field(1, toBinary(DurationSchema, create(DurationSchema, delay))),
  });
  const metadata = new grpc.Metadata();
  metadata.set("grpc-status-details-bin", Buffer.from(field(3, toBinary(AnySchema, advice))));
  return { code: Code.RESOURCE_EXHAUSTED, details: "slow down", metadata };
}

test("attempts share a request id, and calls do not", async (t) => {
  const failures = [unavailable, rateLimited({ nanos: 300e6 })];
  const { client, forgets } = await serve(t, { failures }, { orgId: "acme" });
  const request = { scope: { userId: "u1" } };
  const start = performance.now();
  await client.forget(request);
  assert(performance.now() - start >= 300, "the server's advice was not followed");
  await client.forget(request);

  assert.deepEqual(
    forgets.map((each) => each.requestId === forgets[0]?.requestId),
    [true, true, true, false],
  );
  assert.equal(forgets[0]?.scope?.orgId, "acme");
  assert.deepEqual(request, { scope: { userId: "u1" } });
});

test("a cap, an erasure, a wait too long and a call with retrying off are not retried", async (t) => {
  const cap = { code: Code.RESOURCE_EXHAUSTED, details: "full" };
  const { client } = await serve(t, {
    failures: [
      cap,
      { code: Code.ABORTED, details: "erased" },
      rateLimited({ seconds: 3600n }),
      unavailable,
    ],
  });
  await assert.rejects(client.forget(), { code: Code.RESOURCE_EXHAUSTED });
  await assert.rejects(client.forget(), { code: Code.ABORTED });
  await assert.rejects(client.forget(), { retryAfterMs: 3_600_000 });
  await assert.rejects(client.forget({}, { retryTimeoutMs: 0 }), { code: Code.UNAVAILABLE });
});

test("a broken stream gives nothing twice", async (t) => {
  const ids = async (again: string) => {
    const { client } = await serve(t, { recalls: ["ab", again] });
    return (await collect(client.recall())).map((hit) => hit.memory?.id).join("");
  };
  assert.equal(await ids("abc"), "abc");
  await assert.rejects(ids("bac"), { reason: ErrorReason.CHANGED_DURING_READ });
  await assert.rejects(ids("a"), { reason: ErrorReason.CHANGED_DURING_READ });
  const { client } = await serve(t, { recalls: ["ab", "cde"] });
  assert.equal((await client.recallAll()).hits.length, 3);
});

test("a wait ends by timeout, signal or close", async (t) => {
  const { client } = await serve(t, {});
  await assert.rejects(client.recallAll({}, { timeoutMs: 100 }), { code: Code.DEADLINE_EXCEEDED });
  await assert.rejects(client.recallAll({}, { signal: AbortSignal.timeout(50) }), {
    code: Code.DEADLINE_EXCEEDED,
  });
  await assert.rejects(client.forget({}, { signal: AbortSignal.abort() }), {
    code: Code.CANCELLED,
  });
  const waiting = client.recallAll();
  client.close();
  await assert.rejects(waiting, { code: Code.CANCELLED });
  await assert.rejects(client.forget(), /the client is closed/);
});

test("bad input is INVALID_ARGUMENT", async (t) => {
  const { client, forgets } = await serve(t, {});
  const base64 = { data: "iVBORw==" as never };
  for (const attempt of [
    () => new Client({ address: "http://127.0.0.1:1" }),
    () => new Client({ url: "localhost:1" }),
    () => new Client({ url: "http://127.0.0.1:1", address: "127.0.0.1:1" }),
    () => new Client({ url: "http://127.0.0.1:1", tls: true }),
    () => client.remember({ memory: { parts: [{ value: { case: "image", value: base64 } }] } }),
    () => new Client({ keepaliveMs: 1000 }),
    () => new Client({ apiKey: "a\nb" }),
    () => new Client({ tls: { cert: "client.pem" } }),
    () => new Client({ tls: { ca: Buffer.from("no PEM") } }),
    () => new PersistentMemory(client, {}),
    () => new PersistentMemory(client, { sessionId: "s1" }, { maxTurns: -1 }),
    () => client.forget({ id: "🧠".slice(0, 1) }),
    () => client.recallAll({ limit: 1.5 }),
    () => client.remember({ userId: "u1", memory: { content: "x" } } as never),
    () => client.remember({ memory: { content: "x" } }, { userId: "u1" } as never),
    () => client.remember({ scope: { user_id: "u1" } } as never),
    () => client.remember({ scope: "u1" } as never),
    () => client.remember({ memory: { content: ["x"] } } as never),
    () => client.remember({ memory: { tags: "food" } } as never),
    () => client.remember({ memory: { expiresAt: new Date() } } as never),
    () => client.remember({ memory: { parts: [{ value: "x" }] } } as never),
    () => client.ingest({ messages: [{ payloadJson: "{}", tool_calls: [] }] }),
    () => client.ingest({ messages: [{ role: "user", score: Number.NaN }] }),
    () => client.ingest({ messages: "Hi" as never }),
    () => client.assembleContext({ format: "openai" as never }),
    () => new PersistentMemory(client, { user: "u1", sessionId: "s1" } as never),
    () => client.remember({ memory: { metadata: { id: (2n ** 60n) as never } } }),
    () => client.batchRemember({ memories: [{ metadata: { at: [new Date() as never] } }] }),
    () => client.updateSession({ metadata: { at: new Date() as never } }),
    () => client.updateState({ stateUpdate: { app: { setJson: { ids: [1] as never } } } }),
    () => client.updateState({ stateUpdate: { app: { setJson: new Map() as never } } }),
    () => client.recallAll({ filter: { metadata: [{ key: "k", op: "$in" as never }] } }),
  ]) {
    const expected = { code: Code.INVALID_ARGUMENT, reason: ErrorReason.INVALID_FIELD };
    await assert.rejects(async () => attempt(), expected, String(attempt));
  }
  assert.equal(forgets.length, 0);
});
