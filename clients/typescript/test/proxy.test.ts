// The proxy speaks plain HTTP/2, because a gRPC server always sends a status.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type OutgoingHttpHeaders } from "node:http2";
import { type AddressInfo, createServer as createTcpServer } from "node:net";
import { type TestContext, test } from "node:test";
import { Client, Code, collect } from "recalld-client";

type Ending = { body: number[]; trailers?: OutgoingHttpHeaders };
const emptyReply = [0, 0, 0, 0, 0];
const success: Ending = { body: emptyReply, trailers: { "grpc-status": "0" } };

/** Ends the first attempt as told, and later ones well. */
async function proxy(t: TestContext, first: Ending) {
  const requests: Buffer[] = [];
  const server = createServer().on("stream", (stream) => {
    const chunks: Buffer[] = [];
    stream.on("data", (chunk: Buffer) => chunks.push(chunk));
    stream.on("end", () => {
      requests.push(Buffer.concat(chunks));
      const { body, trailers } = requests.length === 1 ? first : success;
      stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: !!trailers });
      stream.on("wantTrailers", () => stream.sendTrailers(trailers ?? {}));
      stream.end(Buffer.from(body));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = new Client({ address: `127.0.0.1:${(server.address() as AddressInfo).port}` });
  t.after(() => {
    client.close();
    server.close();
  });
  return { client, requests };
}

for (const [when, body] of Object.entries({
  "before the reply": [],
  "within the reply": [0, 0, 0, 0, 2, 8],
  "after the reply": emptyReply,
})) {
  test(`a call that a proxy ends without a status ${when} is retried`, async (t) => {
    const { client, requests } = await proxy(t, { body });
    await client.forget({ id: "m1" });
    assert.deepEqual(requests, [requests[0], requests[0]]);
  });

  test(`a stream that a proxy ends without a status ${when} is retried`, async (t) => {
    const { client, requests } = await proxy(t, { body });
    await collect(client.recall());
    assert.equal(requests.length, 2);
  });
}

test("another internal error is not retried", async (t) => {
  const trailers = { "grpc-status": "13", "grpc-message": "a bug" };
  const { client, requests } = await proxy(t, { body: [], trailers });
  await assert.rejects(client.forget({ id: "m1" }), { code: Code.INTERNAL });
  assert.equal(requests.length, 1);
});

test("a server on loopback is reached without the environment's proxy", async (t) => {
  const refusing = createTcpServer((socket) => socket.destroy());
  await once(refusing.listen(0, "127.0.0.1"), "listening");
  process.env.grpc_proxy = `http://127.0.0.1:${(refusing.address() as AddressInfo).port}`;
  t.after(() => {
    delete process.env.grpc_proxy;
    refusing.close();
  });
  const { client, requests } = await proxy(t, success);
  await client.forget({ id: "m1" });
  assert.equal(requests.length, 1);
});
