/** What `#platform` is in Node.js. */

import { setMaxListeners } from "node:events";
import type { Channel } from "../channel.js";
import { HttpChannel, isUrl } from "../http.js";
import { type ClientOptions, checkedKey } from "../options.js";
import { GrpcChannel } from "./grpc.js";

export { tlsFromEnv } from "./grpc-options.js";

export function openChannel(options: ClientOptions): Channel {
  const address = options.address || process.env.RECALLD_ADDRESS || "127.0.0.1:50051";
  const apiKey = checkedKey(options.apiKey ?? process.env.RECALLD_API_KEY);
  return new (isUrl(address) ? HttpChannel : GrpcChannel)(address, apiKey, options);
}

export function warn(message: string): void {
  process.emitWarning(message, "RecalldWarning");
}

export function allowManyListeners(signal: AbortSignal): void {
  setMaxListeners(0, signal);
}
