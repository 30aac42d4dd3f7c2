/** Makes a client's methods from the descriptors of RPCs. */

import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Method } from "./channel.js";
import type { CallOptions } from "./options.js";
import { collect, Merger, Replay } from "./readers.js";
import type { Transport } from "./transport.js";

const PAGE_SIZE = 100;

export type Call<In extends DescMessage, Result> = (
  request?: MessageInitShape<In>,
  options?: CallOptions,
) => Result;
export type Items<Item> = AsyncGenerator<Item, void, undefined>;

export class Calls {
  readonly #transport: () => Transport;

  /** Takes a function, because a client's fields are made before its constructor's body runs. */
  constructor(transport: () => Transport) {
    this.#transport = transport;
  }

  unary<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
  ): Call<In, Promise<MessageShape<Out>>> {
    return (request = empty<In>(), options = {}) =>
      this.#transport().unary(method, request, options);
  }

  /** Follows a list's cursors to its end. */
  pages<In extends DescMessage, Out extends DescMessage, Item>(
    method: Method<In, Out>,
    items: (page: MessageShape<Out>) => Item[],
  ): Call<In, Items<Item>> {
    const fetch = this.unary(method);
    return async function* (first = empty<In>(), options = {}) {
      let request: MessageInitShape<In> = {
        ...first,
        limit: (first as { limit?: number }).limit || PAGE_SIZE,
      };
      for (;;) {
        const page = await fetch(request, options);
        yield* items(page);
        const cursor = (page as { nextCursor?: string }).nextCursor;
        if (!cursor) return;
        request = { ...request, cursor };
      }
    };
  }

  stream<In extends DescMessage, Out extends DescMessage, Item>(
    method: Method<In, Out>,
    items: (batch: MessageShape<Out>) => Item[],
    identity: (item: Item) => string | Uint8Array,
    defaultTimeoutMs?: number,
  ): Call<In, Items<Item>> {
    return (request = empty<In>(), { timeoutMs = defaultTimeoutMs, ...options } = {}) =>
      this.#transport().read(
        method,
        request,
        { ...options, timeoutMs },
        new Replay(items, identity),
      );
  }

  merged<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
  ): Call<In, Promise<MessageShape<Out>>> {
    return async (request = empty<In>(), options = {}) => {
      const merger = new Merger<MessageShape<In>, MessageShape<Out> & { hits: unknown[] }>();
      const [whole] = await collect(this.#transport().read(method, request, options, merger));
      return whole as MessageShape<Out>;
    };
  }
}

function empty<In extends DescMessage>(): MessageInitShape<In> {
  return {} as MessageInitShape<In>;
}
