import {
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageShape,
} from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";
import type { Attempt, Channel, Method } from "../channel.js";
import { detailsOf, fromStatus, type RecalldError } from "../errors.js";
import type { ClientOptions } from "../options.js";
import { channelOptions, credentials } from "./grpc-options.js";

const asIs = (bytes: Buffer) => bytes;

/** Calls over gRPC. */
export class GrpcChannel implements Channel {
  readonly #address: string;
  // Plain metadata rather than call credentials, which gRPC would send only over TLS.
  readonly #metadata = new grpc.Metadata();
  readonly #client: grpc.Client;

  constructor(address: string, apiKey: string, options: ClientOptions) {
    this.#address = address;
    if (apiKey) this.#metadata.set("authorization", `Bearer ${apiKey}`);
    this.#client = new grpc.Client(address, credentials(options), channelOptions(address, options));
  }

  close(): void {
    this.#client.close();
  }

  unary<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    request: Uint8Array,
    attempt: Attempt,
  ): Promise<MessageShape<Out>> {
    return this.#reply(method, attempt, (...rest) =>
      this.#client.makeUnaryRequest(path(method), asBuffer, asIs, request, ...rest),
    );
  }

  async *stream<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    request: Uint8Array,
    signal: AbortSignal,
  ): AsyncIterator<MessageShape<Out>> {
    const call = this.#client.makeServerStreamRequest(
      path(method),
      asBuffer,
      asIs,
      request,
      this.#metadata,
    );
    call.on("error", () => {}); // Cancelling fails the stream after its reader has left.
    signal.addEventListener("abort", () => call.cancel());
    try {
      for await (const bytes of call) yield fromBinary(method.output, bytes);
    } catch (error) {
      const status = error as grpc.StatusObject;
      throw status.metadata ? this.#error(status) : error;
    }
  }

  async upload<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    requests: AsyncIterable<Uint8Array>,
    attempt: Attempt,
  ): Promise<MessageShape<Out>> {
    const failed = new AbortController();
    let ended = false;
    const send = async (call: grpc.ClientWritableStream<Uint8Array>, end: Promise<unknown>) => {
      for await (const request of requests) {
        if (ended) return;
        await Promise.race([new Promise((written) => call.write(request, written)), end]);
      }
      call.end();
    };
    try {
      return await this.#reply(method, attempt, (...rest) => {
        const call = this.#client.makeClientStreamRequest(path(method), asBuffer, asIs, ...rest);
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

  async #reply<Out extends DescMessage>(
    method: { output: Out },
    { timeoutMs = Number.POSITIVE_INFINITY, signal }: Attempt,
    start: (
      metadata: grpc.Metadata,
      options: grpc.CallOptions,
      done: grpc.requestCallback<Buffer>,
    ) => { cancel(): void },
  ): Promise<MessageShape<Out>> {
    const reply = await new Promise<Buffer>((resolve, reject) => {
      const call = start(this.#metadata, { deadline: Date.now() + timeoutMs }, (error, bytes) =>
        error ? reject(this.#error(error)) : resolve(bytes as Buffer),
      );
      signal.addEventListener("abort", () => call.cancel());
    });
    return fromBinary(method.output, reply);
  }

  #error({ code, details, metadata }: grpc.StatusObject): RecalldError {
    const [trailer] = metadata.get("grpc-status-details-bin");
    const packed = trailer instanceof Uint8Array ? detailsOf(trailer) : [];
    return fromStatus(code, details, packed, this.#address);
  }
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

function path(method: DescMethod): string {
  return `/${method.parent.typeName}/${method.name}`;
}
