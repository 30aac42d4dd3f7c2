import type { DescMessage, DescMethod, MessageShape } from "@bufbuild/protobuf";

export type Method<In extends DescMessage, Out extends DescMessage> = DescMethod & {
  input: In;
  output: Out;
};

export interface Attempt {
  /** Undefined when there is no deadline. */
  timeoutMs?: number | undefined;
  signal: AbortSignal;
}

/** Makes single attempts of calls with encoded requests. A failed one throws a `RecalldError`. */
export interface Channel {
  unary<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    request: Uint8Array,
    attempt: Attempt,
  ): Promise<MessageShape<Out>>;
  /** The stream is open until it ends or the signal is aborted. */
  stream<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    request: Uint8Array,
    signal: AbortSignal,
  ): AsyncIterator<MessageShape<Out>>;
  /** What `requests` throws is thrown as it is. */
  upload<Out extends DescMessage>(
    method: Method<DescMessage, Out>,
    requests: AsyncIterable<Uint8Array>,
    attempt: Attempt,
  ): Promise<MessageShape<Out>>;
  close(): void;
}
