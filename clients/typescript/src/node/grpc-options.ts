import { readFileSync } from "node:fs";
import { ChannelCredentials, type ChannelOptions } from "@grpc/grpc-js";
import { invalid } from "../errors.js";
import { type ClientOptions, maxMessageBytes, type TlsOptions } from "../options.js";

// The server drops a connection that pings more often.
const LEAST_KEEPALIVE_MS = 10_000;
// An address may start with a resolver's name, as dns:///localhost:50051 does.
const LOOPBACK = /(^|\/)(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]):\d+$/i;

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

export function channelOptions(address: string, options: ClientOptions): ChannelOptions {
  const { keepaliveMs = 30_000, tls } = options;
  if (!(keepaliveMs >= LEAST_KEEPALIVE_MS)) {
    throw invalid("keepaliveMs", `must be at least ${LEAST_KEEPALIVE_MS}, not ${keepaliveMs}`);
  }
  const serverName = typeof tls === "object" && tls.serverName;
  return {
    "grpc.primary_user_agent": "recalld-typescript",
    "grpc.max_send_message_length": maxMessageBytes(options),
    "grpc.max_receive_message_length": maxMessageBytes(options),
    "grpc.keepalive_time_ms": keepaliveMs,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    // A new client must not inherit the backoff of another one in this process.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_retries": 0,
    // A proxy that the environment names can't reach a server on this machine.
    "grpc.enable_http_proxy": LOOPBACK.test(address) ? 0 : 1,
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
