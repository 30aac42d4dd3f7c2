import { Code, cancelled, RecalldError } from "./errors.js";
import { ErrorReason } from "./gen/recalld/v1/errors_pb.js";
import type { Timeouts } from "./options.js";

const FIRST_BACKOFF_MS = 25;
const LONGEST_BACKOFF_MS = 1000;
const SHORTEST_ATTEMPT_MS = 50;
// A longer timer fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The time that one call has left, and the pauses between its attempts. */
export class Attempts {
  readonly #deadline: number;
  readonly #retryTimeoutMs: number;
  readonly #signals: AbortSignal[];
  #retryUntil: number | undefined;
  #backoff = FIRST_BACKOFF_MS;

  constructor({ timeoutMs, retryTimeoutMs }: Timeouts, signals: AbortSignal[]) {
    this.#deadline = performance.now() + timeoutMs;
    this.#retryTimeoutMs = retryTimeoutMs;
    this.#signals = signals;
  }

  /** Undefined when there is no deadline. */
  get timeLeftMs(): number | undefined {
    const left = this.#deadline - performance.now();
    return left < LONGEST_TIMER_MS ? Math.max(left, 0) : undefined;
  }

  throwIfCancelled(): void {
    const signal = this.#signals.find((each) => each.aborted);
    if (signal) throw cancelled(signal);
  }

  /** Calls `cancel` if the caller or the client gives up, until the returned function is called. */
  onCancel(cancel: () => void): () => void {
    for (const signal of this.#signals) signal.addEventListener("abort", cancel);
    return () => {
      for (const signal of this.#signals) signal.removeEventListener("abort", cancel);
    };
  }

  /** Waits until the next attempt is due, or throws the error if there is to be none. */
  async pauseAfter(error: unknown): Promise<void> {
    this.throwIfCancelled();
    if (!(error instanceof RecalldError && isTransient(error))) throw error;
    const now = performance.now();
    this.#retryUntil ??= Math.min(now + this.#retryTimeoutMs, this.#deadline - SHORTEST_ATTEMPT_MS);
    const pause = (error.retryAfterMs ?? 0) + (this.#backoff * (1 + Math.random())) / 2;
    if (now + pause >= this.#retryUntil) throw error;
    this.#backoff = Math.min(2 * this.#backoff, LONGEST_BACKOFF_MS);
    let release = () => {};
    await new Promise<void>((wake) => {
      const timer = setTimeout(wake, pause);
      release = this.onCancel(() => {
        clearTimeout(timer);
        wake();
      });
    });
    release();
    this.throwIfCancelled();
  }
}

function isTransient({ code, reason, message, retryAfterMs }: RecalldError): boolean {
  switch (code) {
    case Code.RESOURCE_EXHAUSTED:
      return retryAfterMs !== undefined || reason === ErrorReason.RATE_LIMITED;
    case Code.CANCELLED: // A stopping server or a proxy reset the stream.
      return !reason;
    case Code.INTERNAL:
      return !reason && message.includes("RST_STREAM");
    default:
      return code === Code.UNAVAILABLE;
  }
}
