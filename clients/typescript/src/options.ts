import { readFileSync } from "node:fs";
import { ChannelCredentials, type ChannelOptions, Metadata } from "@grpc/grpc-js";
import { invalid } from "./errors.js";

// The server drops a connection that pings more often.
const LEAST_KEEPALIVE_MS = 10_000;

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
  /** Sent as a bearer token, also without TLS. Default: RECALLD_API_KEY, if set. */
  apiKey?: string;
  /** The org of requests that name none. Default: the key's, or "default" with auth off. */
  orgId?: string;
  /** The app of sessions that name none. Default: "default". */
  appName?: string;
  /** True trusts the public roots. An object names others, or a client certificate. */
  tls?: boolean | TlsOptions;
  /** The largest message to send or receive. Default: 64 MiB. */
  maxMessageBytes?: number;
  /** The time between pings while a call is open; at least 10,000. Default: 30,000. */
  keepaliveMs?: number;
  /** gRPC channel arguments, which override the client's own. */
  channelOptions?: ChannelOptions;
}

export type Timeouts = Required<Omit<CallOptions, "signal">>;

/**
 * Reads the variables of the recalld command: RECALLD_TLS, RECALLD_TLS_CA,
 * RECALLD_TLS_SERVER_NAME, RECALLD_CLIENT_CERT and RECALLD_CLIENT_KEY. False if none is set.
 */
export function tlsFromEnv(): TlsOptions | false {
  const { env } = process;
  const tls = {
    ca: env.RECALLD_TLS_CA || undefined,
    cert: env.RECALLD_CLIENT_CERT || undefined,
    key: env.RECALLD_CLIENT_KEY || undefined,
    serverName: env.RECALLD_TLS_SERVER_NAME || undefined,
  };
  const wanted = !/^(0|f|false|n|no|off|)$/i.test(env.RECALLD_TLS ?? "");
  return (wanted || Object.values(tls).some(Boolean)) && tls;
}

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

export function address(options: ClientOptions): string {
  const target = options.address || process.env.RECALLD_ADDRESS || "127.0.0.1:50051";
  if (/^https?:\/\//.test(target)) throw invalid("address", `must be host:port, not "${target}"`);
  return target;
}

/** Plain metadata rather than call credentials, which gRPC would send only over TLS. */
export function bearer(options: ClientOptions): Metadata {
  const key = (options.apiKey ?? process.env.RECALLD_API_KEY ?? "").trim();
  if (/[^ -~]/.test(key)) throw invalid("apiKey", "must be printable ASCII");
  const metadata = new Metadata();
  if (key) metadata.set("authorization", `Bearer ${key}`);
  return metadata;
}

export function channelOptions(options: ClientOptions): ChannelOptions {
  const { maxMessageBytes = 64 << 20, keepaliveMs = 30_000, tls } = options;
  if (!(maxMessageBytes > 0)) {
    throw invalid("maxMessageBytes", `must be positive, not ${maxMessageBytes}`);
  }
  if (!(keepaliveMs >= LEAST_KEEPALIVE_MS)) {
    throw invalid("keepaliveMs", `must be at least ${LEAST_KEEPALIVE_MS}, not ${keepaliveMs}`);
  }
  const serverName = typeof tls === "object" && tls.serverName;
  return {
    "grpc.primary_user_agent": "recalld-typescript",
    "grpc.max_send_message_length": maxMessageBytes,
    "grpc.max_receive_message_length": maxMessageBytes,
    "grpc.keepalive_time_ms": keepaliveMs,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    // A new client must not inherit the backoff of another one in this process.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_retries": 0,
    ...(serverName && { "grpc.ssl_target_name_override": serverName }),
    ...options.channelOptions,
  };
}

export function credentials({ tls }: ClientOptions): ChannelCredentials {
  if (!tls) return ChannelCredentials.createInsecure();
  const { ca, cert, key }: TlsOptions = tls === true ? {} : tls;
  if ((cert === undefined) !== (key === undefined)) {
    throw invalid("tls", "needs both a certificate and its key, or neither");
  }
  const pems = [pem("tls.ca", ca), pem("tls.key", key), pem("tls.cert", cert)] as const;
  try {
    return ChannelCredentials.createSsl(...pems);
  } catch (error) {
    throw invalid("tls", `can't be used: ${(error as Error).message}`);
  }
}

function pem(name: string, source: string | Uint8Array | undefined): Buffer | null {
  if (source === undefined) return null;
  let bytes: Buffer;
  try {
    bytes = typeof source === "string" ? readFileSync(source) : Buffer.from(source);
  } catch (error) {
    // Without the value, which may be a private key given as text by mistake.
    throw invalid(name, `can't be read as a file: ${(error as NodeJS.ErrnoException).code}`);
  }
  if (!bytes.includes("-----BEGIN ")) throw invalid(name, "must be in PEM format");
  return bytes;
}
