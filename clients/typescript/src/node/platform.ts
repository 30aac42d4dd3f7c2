/** What `#platform` is in Node.js. */

import { setMaxListeners } from "node:events";
import type { Channel } from "../channel.js";
import { invalid } from "../errors.js";
import { HttpChannel } from "../http.js";
import { type ClientOptions, checkedKey } from "../options.js";
import { GrpcChannel } from "./grpc.js";

export { tlsFromEnv } from "./grpc-options.js";

export function openChannel(options: ClientOptions): Channel {
  const apiKey = checkedKey(options.apiKey ?? process.env.RECALLD_API_KEY);
  if (options.url) return new HttpChannel(options.url, apiKey, options);
  const address = options.address || process.env.RECALLD_ADDRESS || "127.0.0.1:50051";
  if (/^https?:\/\//.test(address)) {
    throw invalid("address", `must be host:port, not "${address}": for HTTP, set url`);
  }
  return new GrpcChannel(address, apiKey, options);
}

export function warn(message: string): void {
  process.emitWarning(message, "RecalldWarning");
}

export function allowManyListeners(signal: AbortSignal): void {
  setMaxListeners(0, signal);
}
