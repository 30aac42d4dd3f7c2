import { fromBinary } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { AnySchema, DurationSchema } from "@bufbuild/protobuf/wkt";
import { ErrorReason, ErrorReasonSchema } from "./gen/recalld/v1/errors_pb.js";

/** gRPC's status codes. The enum has the name of grpc-js's own, so that TypeScript mixes the two. */
enum Status {
  OK = 0,
  CANCELLED = 1,
  UNKNOWN = 2,
  INVALID_ARGUMENT = 3,
  DEADLINE_EXCEEDED = 4,
  NOT_FOUND = 5,
  ALREADY_EXISTS = 6,
  PERMISSION_DENIED = 7,
  RESOURCE_EXHAUSTED = 8,
  FAILED_PRECONDITION = 9,
  ABORTED = 10,
  OUT_OF_RANGE = 11,
  UNIMPLEMENTED = 12,
  INTERNAL = 13,
  UNAVAILABLE = 14,
  DATA_LOSS = 15,
  UNAUTHENTICATED = 16,
}

export { Status as Code };

/** A google.protobuf.Any. */
interface Detail {
  typeUrl: string;
  value: Uint8Array;
}

interface Explanation {
  reason?: ErrorReason;
  details?: Record<string, string>;
  retryAfterMs?: number;
}

/** What a failed call throws. */
export class RecalldError extends Error {
  override readonly name = "RecalldError";
  /** The gRPC status code. */
  readonly code: Status;
  /** Unspecified when the failure came from the network or a proxy. */
  readonly reason: ErrorReason;
  /** May hold "field", "limit" and "value". */
  readonly details: Readonly<Record<string, string>>;
  /** How long the server asked the caller to wait, if it did. */
  readonly retryAfterMs: number | undefined;

  constructor(
    code: Status,
    message: string,
    explanation: Explanation = {},
    options?: ErrorOptions,
  ) {
    const { reason = ErrorReason.UNSPECIFIED, details = {}, retryAfterMs } = explanation;
    super(`${message} (${reason ? ErrorReasonSchema.value[reason]?.name : Status[code]})`, options);
    this.code = code;
    this.reason = reason;
    this.details = details;
    this.retryAfterMs = retryAfterMs;
  }
}

export function invalid(field: string, problem: string): RecalldError {
  return new RecalldError(Status.INVALID_ARGUMENT, `${field} ${problem}`, {
    reason: ErrorReason.INVALID_FIELD,
    details: { field },
  });
}

export function changed(what: string): RecalldError {
  return new RecalldError(Status.ABORTED, `${what}: read it again`, {
    reason: ErrorReason.CHANGED_DURING_READ,
  });
}

export function cancelled(signal: AbortSignal): RecalldError {
  const cause: unknown = signal.reason;
  const timedOut = cause instanceof DOMException && cause.name === "TimeoutError";
  const code = timedOut ? Status.DEADLINE_EXCEEDED : Status.CANCELLED;
  const message = cause instanceof Error ? cause.message : "the call was cancelled";
  return new RecalldError(code, message, {}, { cause });
}

export function isAborted(error: unknown): boolean {
  return error instanceof RecalldError && error.code === Status.ABORTED;
}

export function fromStatus(
  code: Status,
  message: string,
  details: Iterable<Detail>,
  address: string,
): RecalldError {
  const explanation = explain(details);
  const unreachable = code === Status.UNAVAILABLE && !explanation.reason;
  const prefix = unreachable ? `can't reach recalld at ${address}: ` : "";
  return new RecalldError(code, prefix + message, explanation);
}

/** The details of a google.rpc.Status. */
export function* detailsOf(status: Uint8Array): Iterable<Detail> {
  for (const packed of fields(status, 3)) yield fromBinary(AnySchema, packed);
}

/** Reads an ErrorInfo and a RetryInfo, by their field numbers. */
function explain(details: Iterable<Detail>): Explanation {
  const explanation: Explanation = {};
  try {
    for (const { typeUrl, value } of details) {
      if (typeUrl.endsWith("/google.rpc.ErrorInfo")) {
        const name = text(value, 1);
        explanation.reason = ErrorReasonSchema.values.find((each) => each.name === name)?.number;
        explanation.details = Object.fromEntries(
          fields(value, 3).map((entry) => [text(entry, 1), text(entry, 2)]),
        );
      } else if (typeUrl.endsWith("/google.rpc.RetryInfo")) {
        const delay = fromBinary(DurationSchema, fields(value, 1)[0] ?? new Uint8Array());
        explanation.retryAfterMs = Number(delay.seconds) * 1000 + delay.nanos / 1e6;
      }
    }
  } catch {
    // A proxy's own trailer must not hide the code and the message.
  }
  return explanation;
}

function fields(message: Uint8Array, wanted: number): Uint8Array[] {
  const reader = new BinaryReader(message);
  const found: Uint8Array[] = [];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted && type === WireType.LengthDelimited) found.push(reader.bytes());
    else reader.skip(type, number);
  }
  return found;
}

function text(message: Uint8Array, number: number): string {
  return new TextDecoder().decode(fields(message, number)[0]);
}
