import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { allowManyListeners, openChannel, warn } from "#platform";
import type { Attempt, Channel, Method } from "./channel.js";
import { Code, invalid, RecalldError } from "./errors.js";
import { withToJson } from "./json.js";
import * as settings from "./options.js";
import { completed, encode, type Tenant } from "./requests.js";
import { Attempts } from "./retry.js";

/** Turns a stream's batches into items, and can carry on after the stream breaks. */
export interface Reader<Request, Batch, Item> {
  /** The request for all that hasn't arrived yet. */
  resume(first: Request): Request;
  /** The items that a batch completes, or undefined if it brought nothing new. */
  feed(batch: Batch): Item[] | undefined;
  /** The last items of a stream that ended well. */
  finish(): Item[];
}

const CALL_OPTIONS = ["timeoutMs", "retryTimeoutMs", "signal", "epoch", "turnId"];

/** Runs calls on one channel, with deadlines and retries. */
export class Transport {
  readonly #tenant: Tenant;
  readonly #timeouts: settings.Timeouts;
  readonly #channel: Channel;
  readonly #closed = new AbortController();

  constructor(options: settings.ClientOptions) {
    this.#tenant = { orgId: options.orgId ?? "", appName: options.appName ?? "" };
    this.#timeouts = settings.timeouts(options);
    this.#channel = openChannel(options);
    allowManyListeners(this.#closed.signal); // Every call in flight listens.
  }

  close(): void {
    this.#closed.abort(new Error("the client is closed"));
    this.#channel.close();
  }

  async unary<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
    init: MessageInitShape<In>,
    options: settings.CallOptions,
  ): Promise<MessageShape<Out>> {
    const request = this.#encoded(method.input, init);
    const attempts = this.#attempts(options);
    for (;;) {
      try {
        return await reply(attempts, (attempt) =>
          this.#channel.unary<Out>(method, request, attempt),
        );
      } catch (error) {
        await attempts.pauseAfter(error);
      }
    }
  }

  /** The timeout bounds each wait for something new, not the time the caller spends on items. */
  async *read<In extends DescMessage, Out extends DescMessage, Item>(
    method: Method<In, Out>,
    init: MessageInitShape<In>,
    options: settings.CallOptions,
    reader: Reader<MessageShape<In>, MessageShape<Out>, Item>,
  ): AsyncGenerator<Item, void, undefined> {
    const first = completed(method.input, init, this.#tenant);
    let attempts = this.#attempts(options);
    for (;;) {
      attempts.throwIfCancelled();
      const request = encode<In>(method.input, reader.resume(first));
      const call = new AbortController();
      const release = attempts.onCancel(() => call.abort());
      try {
        const batches = this.#channel.stream<Out>(method, request, call.signal);
        for (;;) {
          const next = await inTime(batches.next(), attempts);
          if (next.done) break;
          const items = reader.feed(next.value);
          if (!items) continue;
          yield* withToJson(items);
          attempts = this.#attempts(options);
        }
        yield* withToJson(reader.finish());
        return;
      } catch (error) {
        call.abort();
        await attempts.pauseAfter(error);
      } finally {
        release();
        call.abort();
      }
    }
  }

  /** Streams requests in one attempt. What `inits` throws is thrown as it is. */
  async upload<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
    inits: AsyncIterable<MessageInitShape<In>>,
    options: settings.CallOptions,
  ): Promise<MessageShape<Out>> {
    const requests = this.#allEncoded(method.input, inits);
    return reply(this.#attempts(options), (attempt) =>
      this.#channel.upload<Out>(method, requests, attempt),
    );
  }

  #encoded<In extends DescMessage>(schema: In, init: MessageInitShape<In>): Uint8Array {
    return encode(schema, completed(schema, init, this.#tenant));
  }

  async *#allEncoded<In extends DescMessage>(
    schema: In,
    inits: AsyncIterable<MessageInitShape<In>>,
  ) {
    for await (const init of inits) yield this.#encoded(schema, init);
  }

  #attempts(options: settings.CallOptions): Attempts {
    const unknown = Object.keys(options).find((name) => !CALL_OPTIONS.includes(name));
    if (unknown)
      throw invalid(unknown, "is not an option of a call: is it a field of the request?");
    const signals = [this.#closed.signal, ...(options.signal ? [options.signal] : [])];
    return new Attempts(settings.timeouts(options, this.#timeouts), signals);
  }
}

/** One attempt of a call that has a single reply. */
async function reply<Reply extends object>(
  attempts: Attempts,
  start: (attempt: Attempt) => Promise<Reply>,
): Promise<Reply> {
  attempts.throwIfCancelled();
  const call = new AbortController();
  const release = attempts.onCancel(() => call.abort());
  try {
    const message = await start({ timeoutMs: attempts.timeLeftMs, signal: call.signal });
    for (const warning of (message as { warnings?: string[] }).warnings ?? []) warn(warning);
    return withToJson(message);
  } catch (error) {
    attempts.throwIfCancelled();
    throw error;
  } finally {
    release();
  }
}

function inTime<T>(batch: Promise<T>, { timeLeftMs }: Attempts): Promise<T> {
  return new Promise((resolve, reject) => {
    const expire = () =>
      reject(new RecalldError(Code.DEADLINE_EXCEEDED, "the server didn't answer in time"));
    const timer = timeLeftMs === undefined ? undefined : setTimeout(expire, timeLeftMs);
    batch.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
