import type { ChannelOptions } from "@grpc/grpc-js";
import { invalid } from "./errors.js";

/** How to connect with TLS. Each PEM is a file's path, or its bytes. */
export interface TlsOptions {
  /** The roots that the server's certificate comes from. Default: the public ones. */
  ca?: string | Uint8Array;
  /** This client's certificate chain, for mutual TLS. */
  cert?: string | Uint8Array;
  /** The private key of `cert`. */
  key?: string | Uint8Array;
  /** The name in the server's certificate, when the address has another. */
  serverName?: string;
}

/** Settings for one call. */
export interface CallOptions {
  /** Bounds a call with its retries, and an iterator's wait for each batch. Default: 60,000. */
  timeoutMs?: number;
  /** How long to keep retrying after a call first fails. 0: never retry. Default: 30,000. */
  retryTimeoutMs?: number;
  /** Cancels the call. */
  signal?: AbortSignal;
}

/** Where a server is, and how to talk to it. */
export interface ClientOptions extends Omit<CallOptions, "signal"> {
  /** host:port, or any gRPC target. Default: RECALLD_ADDRESS, or 127.0.0.1:50051. */
  address?: string;
  /** The server's HTTP port, to call instead of `address`. Outside Node.js it is required. */
  url?: string;
  /** Sent as a bearer token, also without TLS. Default in Node.js: RECALLD_API_KEY, if set. */
  apiKey?: string;
  /** The org of requests that name none. Default: the key's, or "default" with auth off. */
  orgId?: string;
  /** The app of sessions that name none. Default: "default". */
  appName?: string;
  /** For gRPC. True trusts the public roots. An object names others, or a client certificate. */
  tls?: boolean | TlsOptions;
  /** The largest message to send, and over gRPC to receive. Default: 64 MiB. */
  maxMessageBytes?: number;
  /** The time between gRPC's pings while a call is open; at least 10,000. Default: 30,000. */
  keepaliveMs?: number;
  /** gRPC channel arguments, which override the client's own. */
  channelOptions?: ChannelOptions;
  /** Sends the requests to `url`. Default: the runtime's `fetch`. */
  fetch?: typeof globalThis.fetch;
}

export type Timeouts = Required<Omit<CallOptions, "signal">>;

export function timeouts(
  given: CallOptions,
  defaults: Timeouts = { timeoutMs: 60_000, retryTimeoutMs: 30_000 },
): Timeouts {
  const { timeoutMs = defaults.timeoutMs, retryTimeoutMs = defaults.retryTimeoutMs } = given;
  if (!(timeoutMs > 0)) throw invalid("timeoutMs", `must be positive, not ${timeoutMs}`);
  if (!(retryTimeoutMs >= 0)) {
    throw invalid("retryTimeoutMs", `must be 0 or more, not ${retryTimeoutMs}`);
  }
  return { timeoutMs, retryTimeoutMs };
}

export function checkedKey(apiKey = ""): string {
  const key = apiKey.trim();
  if (/[^ -~]/.test(key)) throw invalid("apiKey", "must be printable ASCII");
  return key;
}

export function maxMessageBytes({ maxMessageBytes = 64 << 20 }: ClientOptions): number {
  if (!(maxMessageBytes > 0)) {
    throw invalid("maxMessageBytes", `must be positive, not ${maxMessageBytes}`);
  }
  return maxMessageBytes;
}
