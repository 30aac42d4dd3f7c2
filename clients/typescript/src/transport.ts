import { setMaxListeners } from "node:events";
import {
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
} from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";
import { Code, fromStatus, invalid, RecalldError } from "./errors.js";
import * as settings from "./options.js";
import { completed, encode, type Tenant } from "./requests.js";
import { Attempts } from "./retry.js";

export type Method<In extends DescMessage, Out extends DescMessage> = Pick<
  DescMethod,
  "name" | "parent"
> & { input: In; output: Out };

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
const asIs = (bytes: Buffer) => bytes;

/** Runs calls on one channel, with deadlines and retries. */
export class Transport {
  readonly address: string;
  readonly tenant: Tenant;
  readonly #timeouts: settings.Timeouts;
  readonly #metadata: grpc.Metadata;
  readonly #channel: grpc.Client;
  readonly #closed = new AbortController();

  constructor(options: settings.ClientOptions) {
    this.address = settings.address(options);
    this.tenant = { orgId: options.orgId ?? "", appName: options.appName ?? "" };
    this.#timeouts = settings.timeouts(options);
    this.#metadata = settings.bearer(options);
    this.#channel = new grpc.Client(
      this.address,
      settings.credentials(options),
      settings.channelOptions(options),
    );
    setMaxListeners(0, this.#closed.signal); // Every call in flight listens.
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
    const request = encode(method.input, completed(method.input, init, this.tenant));
    const attempts = this.#attempts(options);
    for (;;) {
      try {
        return await this.#reply(method, attempts, (...rest) =>
          this.#channel.makeUnaryRequest(path(method), asIs, asIs, request, ...rest),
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
    const first = completed(method.input, init, this.tenant);
    let attempts = this.#attempts(options);
    for (;;) {
      attempts.throwIfCancelled();
      const request = encode(method.input, reader.resume(first));
      const call = this.#channel.makeServerStreamRequest(
        path(method),
        asIs,
        asIs,
        request,
        this.#metadata,
      );
      call.on("error", () => {}); // Cancelling fails the stream after its reader has left.
      const release = attempts.onCancel(() => call.cancel());
      try {
        const batches: AsyncIterator<Buffer> = call[Symbol.asyncIterator]();
        for (;;) {
          const next = await this.#inTime(batches.next(), attempts);
          if (next.done) break;
          const items = reader.feed(fromBinary(method.output, next.value));
          if (!items) continue;
          yield* items;
          attempts = this.#attempts(options);
        }
        yield* reader.finish();
        return;
      } catch (error) {
        call.cancel();
        await attempts.pauseAfter(error);
      } finally {
        release();
        call.cancel();
      }
    }
  }

  /** Streams requests in one attempt. What `requests` throws is thrown as it is. */
  async upload<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
    requests: AsyncIterable<MessageInitShape<In>>,
    options: settings.CallOptions,
  ): Promise<MessageShape<Out>> {
    const failed = new AbortController();
    let ended = false;
    const send = async (call: grpc.ClientWritableStream<Buffer>, end: Promise<unknown>) => {
      for await (const init of requests) {
        if (ended) return;
        const request = encode(method.input, completed(method.input, init, this.tenant));
        await Promise.race([new Promise((written) => call.write(request, written)), end]);
      }
      call.end();
    };
    try {
      return await this.#reply(method, this.#attempts(options), (...rest) => {
        const call = this.#channel.makeClientStreamRequest(path(method), asIs, asIs, ...rest);
        const end = new Promise((resolve) => call.on("status", resolve));
        send(call, end).catch((error) => {
          failed.abort(error);
          call.cancel();
        });
        return call;
      });
    } catch (error) {
      throw failed.signal.aborted ? failed.signal.reason : error;
    } finally {
      ended = true;
    }
  }

  #attempts(options: settings.CallOptions): Attempts {
    const unknown = Object.keys(options).find((name) => !CALL_OPTIONS.includes(name));
    if (unknown)
      throw invalid(unknown, "is not an option of a call: is it a field of the request?");
    const signals = [this.#closed.signal, ...(options.signal ? [options.signal] : [])];
    return new Attempts(settings.timeouts(options, this.#timeouts), signals);
  }

  /** One attempt of a call that has a single reply. */
  async #reply<Out extends DescMessage>(
    method: { output: Out },
    attempts: Attempts,
    start: (
      metadata: grpc.Metadata,
      options: grpc.CallOptions,
      done: grpc.requestCallback<Buffer>,
    ) => { cancel(): void },
  ): Promise<MessageShape<Out>> {
    attempts.throwIfCancelled();
    let release = () => {};
    try {
      const reply = await new Promise<Buffer>((resolve, reject) => {
        const deadline = Date.now() + (attempts.timeLeftMs ?? Number.POSITIVE_INFINITY);
        const call = start(this.#metadata, { deadline }, (error, bytes) =>
          error ? reject(fromStatus(error, this.address)) : resolve(bytes as Buffer),
        );
        release = attempts.onCancel(() => call.cancel());
      });
      const decoded = fromBinary(method.output, reply);
      for (const warning of (decoded as { warnings?: string[] }).warnings ?? []) {
        process.emitWarning(warning, "RecalldWarning");
      }
      return decoded;
    } catch (error) {
      attempts.throwIfCancelled();
      throw error;
    } finally {
      release();
    }
  }

  #inTime<T>(batch: Promise<T>, { timeLeftMs }: Attempts): Promise<T> {
    return new Promise((resolve, reject) => {
      const expire = () =>
        reject(new RecalldError(Code.DEADLINE_EXCEEDED, "the server didn't answer in time"));
      const timer = timeLeftMs === undefined ? undefined : setTimeout(expire, timeLeftMs);
      batch
        .then(resolve, (error) => reject(error.metadata ? fromStatus(error, this.address) : error))
        .finally(() => clearTimeout(timer));
    });
  }
}

function path(method: Pick<DescMethod, "name" | "parent">): string {
  return `/${method.parent.typeName}/${method.name}`;
}
