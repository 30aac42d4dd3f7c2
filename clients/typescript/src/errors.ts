import { fromBinary } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { AnySchema, DurationSchema } from "@bufbuild/protobuf/wkt";
import { status as Code, type StatusObject } from "@grpc/grpc-js";
import { ErrorReason, ErrorReasonSchema } from "./gen/recalld/v1/errors_pb.js";

export { Code };

interface Explanation {
  reason?: ErrorReason;
  details?: Record<string, string>;
  retryAfterMs?: number;
}

/** What a failed call throws. */
export class RecalldError extends Error {
  override readonly name = "RecalldError";
  /** The gRPC status code. */
  readonly code: Code;
  /** Unspecified when the failure came from the network or a proxy. */
  readonly reason: ErrorReason;
  /** May hold "field", "limit" and "value". */
  readonly details: Readonly<Record<string, string>>;
  /** How long the server asked the caller to wait, if it did. */
  readonly retryAfterMs: number | undefined;

  constructor(code: Code, message: string, explanation: Explanation = {}, options?: ErrorOptions) {
    const { reason = ErrorReason.UNSPECIFIED, details = {}, retryAfterMs } = explanation;
    super(`${message} (${reason ? ErrorReasonSchema.value[reason]?.name : Code[code]})`, options);
    this.code = code;
    this.reason = reason;
    this.details = details;
    this.retryAfterMs = retryAfterMs;
  }
}

export function invalid(field: string, problem: string): RecalldError {
  return new RecalldError(Code.INVALID_ARGUMENT, `${field} ${problem}`, {
    reason: ErrorReason.INVALID_FIELD,
    details: { field },
  });
}

export function changed(what: string): RecalldError {
  return new RecalldError(Code.ABORTED, `${what}: read it again`, {
    reason: ErrorReason.CHANGED_DURING_READ,
  });
}

export function cancelled(signal: AbortSignal): RecalldError {
  const cause: unknown = signal.reason;
  const timedOut = cause instanceof DOMException && cause.name === "TimeoutError";
  const code = timedOut ? Code.DEADLINE_EXCEEDED : Code.CANCELLED;
  const message = cause instanceof Error ? cause.message : "the call was cancelled";
  return new RecalldError(code, message, {}, { cause });
}

export function isAborted(error: unknown): boolean {
  return error instanceof RecalldError && error.code === Code.ABORTED;
}

export function fromStatus(status: StatusObject, address: string): RecalldError {
  const [trailer] = status.metadata.get("grpc-status-details-bin");
  const explanation = trailer instanceof Uint8Array ? explain(trailer) : {};
  const unreachable = status.code === Code.UNAVAILABLE && !explanation.reason;
  const prefix = unreachable ? `can't reach recalld at ${address}: ` : "";
  return new RecalldError(status.code, prefix + status.details, explanation);
}

/** Reads the ErrorInfo and RetryInfo of a google.rpc.Status, by their field numbers. */
function explain(status: Uint8Array): Explanation {
  const explanation: Explanation = {};
  try {
    for (const packed of fields(status, 3)) {
      const { typeUrl, value } = fromBinary(AnySchema, packed);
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
