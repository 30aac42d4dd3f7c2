import { type DescMessage, fromBinary, type MessageShape } from "@bufbuild/protobuf";
import { ConnectError } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import type { Attempt, Channel, Method } from "./channel.js";
import { Code, fromStatus, invalid, RecalldError } from "./errors.js";
import { type ClientOptions, maxMessageBytes } from "./options.js";

type Fetch = typeof globalThis.fetch;

/** Calls by the Connect protocol, through `fetch`. */
export class HttpChannel implements Channel {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #fetch: Fetch;
  readonly #maxBytes: number;

  constructor(url: string, apiKey: string, options: ClientOptions) {
    if (!(/^https?:\/\//i.test(url) && URL.canParse(url))) {
      throw invalid("url", `must be an http or https URL, not "${url}"`);
    }
    if (options.address) throw invalid("url", "takes the place of address: set only one");
    if (options.tls && (options.tls !== true || !/^https/i.test(url))) {
      throw invalid("tls", "is for gRPC: use an https URL, and `fetch` for your own certificates");
    }
    this.#url = url;
    this.#headers = apiKey ? { authorization: `Bearer ${apiKey}` } : {};
    const { fetch: own } = options;
    // Browsers refuse `fetch` as a method of another object.
    this.#fetch = (input, init) => (own ?? fetch)(input, init);
    this.#maxBytes = maxMessageBytes(options);
  }

  /** The runtime owns the connections. */
  close(): void {}

  async unary<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    request: Uint8Array,
    { timeoutMs, signal }: Attempt,
  ): Promise<MessageShape<Out>> {
    const message = fromBinary(method.input, this.#sized(request));
    const unary = { ...method, methodKind: "unary" as const };
    try {
      const transport = this.#transport(this.#fetch);
      const reply = await transport.unary(unary, signal, whole(timeoutMs), this.#headers, message);
      return reply.message as MessageShape<Out>;
    } catch (error) {
      throw this.#error(error);
    }
  }

  stream<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    request: Uint8Array,
    signal: AbortSignal,
  ): AsyncIterator<MessageShape<Out>> {
    return this.#replies(method, this.#framed(request), { signal });
  }

  /** `fetch` can't stream a request everywhere, so the whole stream is read and sent as one body. */
  async upload<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    requests: AsyncIterable<Uint8Array>,
    attempt: Attempt,
  ): Promise<MessageShape<Out>> {
    const frames: Blob[] = [];
    for await (const request of requests) {
      attempt.signal.throwIfAborted();
      frames.push(this.#framed(request));
    }
    let reply: MessageShape<Out> | undefined;
    for await (reply of this.#replies(method, new Blob(frames), attempt));
    if (!reply) throw new RecalldError(Code.INTERNAL, "the server sent no reply");
    return reply;
  }

  /** Connect's web transport sends a single message, so `body` takes the place of that one. */
  async *#replies<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    body: Blob,
    { timeoutMs, signal }: Attempt,
  ): AsyncGenerator<MessageShape<Out>> {
    const transport = this.#transport((url, init) => this.#fetch(url, { ...init, body }));
    const streaming = { ...method, methodKind: "server_streaming" as const };
    try {
      const timeout = whole(timeoutMs);
      const replies = await transport.stream(streaming, signal, timeout, this.#headers, oneEmpty());
      yield* replies.message as AsyncIterable<MessageShape<Out>>;
    } catch (error) {
      throw this.#error(error);
    }
  }

  #transport(fetch: Fetch) {
    return createConnectTransport({
      baseUrl: this.#url,
      useBinaryFormat: true,
      // Cloudflare Workers refuse the default, "error". No redirect is followed either way.
      fetch: (url, init) => fetch(url, { ...init, redirect: "manual" }),
    });
  }

  #sized(request: Uint8Array): Uint8Array {
    if (request.length <= this.#maxBytes) return request;
    const problem = `the request has ${request.length} bytes, and maxMessageBytes is ${this.#maxBytes}`;
    throw new RecalldError(Code.RESOURCE_EXHAUSTED, problem);
  }

  /** A message of a stream follows a byte of flags and its length. */
  #framed(request: Uint8Array): Blob {
    const head = new DataView(new ArrayBuffer(5));
    head.setUint32(1, this.#sized(request).length);
    return new Blob([head.buffer, request as Uint8Array<ArrayBuffer>]);
  }

  #error(thrown: unknown): RecalldError {
    const { code, rawMessage, details, metadata } = ConnectError.from(thrown);
    const hasResponse = !metadata.keys().next().done;
    if (!hasResponse && (code as number) !== Code.DEADLINE_EXCEEDED) {
      // A browser doesn't tell a refused origin from a broken connection.
      const hint = "a web page also needs the server's --http-allow-origin";
      return fromStatus(Code.UNAVAILABLE, `${rawMessage}; ${hint}`, [], this.#url);
    }
    const packed = details.flatMap((each) =>
      "type" in each ? [{ typeUrl: `/${each.type}`, value: each.value }] : [],
    );
    return fromStatus(code as number, rawMessage, packed, this.#url);
  }
}

/** The header takes whole milliseconds, and the transport reads 0 as no deadline. */
function whole(timeoutMs: number | undefined): number | undefined {
  return timeoutMs === undefined ? undefined : Math.max(Math.ceil(timeoutMs), 1);
}

async function* oneEmpty() {
  yield {};
}
