/** What `#platform` is in browsers and edge runtimes, which have no sockets, files or environment. */

import type { Channel } from "./channel.js";
import { invalid } from "./errors.js";
import { HttpChannel } from "./http.js";
import { type ClientOptions, checkedKey, type TlsOptions } from "./options.js";

export function openChannel(options: ClientOptions): Channel {
  if (!options.url) {
    throw invalid("url", "must name the server's --http-listen: gRPC needs Node.js");
  }
  return new HttpChannel(options.url, checkedKey(options.apiKey), options);
}

export function tlsFromEnv(): TlsOptions | false {
  return false;
}

export function warn(message: string): void {
  console.warn(`RecalldWarning: ${message}`);
}

/** Only Node.js limits them. */
export function allowManyListeners(_signal: AbortSignal): void {}
