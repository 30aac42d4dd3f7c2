package dev.recalld;

import io.grpc.CallOptions;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/** The time that one call has left, and the pauses between its attempts, in nanoseconds. */
final class Attempts {
  /** No deadline. It also stands for any longer time, which could overflow. */
  static final Duration FOREVER = Duration.ofDays(3650);

  private static final long FIRST_BACKOFF = 25_000_000;
  private static final long LONGEST_BACKOFF = 1_000_000_000;
  private static final long SHORTEST_ATTEMPT = 50_000_000;

  private final long timeout;
  private final long retryTimeout;
  private final LongSupplier clock;
  private long deadline;
  private OptionalLong retryUntil;
  private long backoff;

  Attempts(Duration timeout, Duration retryTimeout, LongSupplier clock) {
    this.timeout = nanos(timeout);
    this.retryTimeout = nanos(retryTimeout);
    this.clock = clock;
    restart();
  }

  static long nanos(Duration time) {
    return (time.compareTo(FOREVER) < 0 ? time : FOREVER).toNanos();
  }

  /** A long read got further, so its time starts afresh. */
  void restart() {
    deadline = clock.getAsLong() + timeout;
    retryUntil = OptionalLong.empty();
    backoff = FIRST_BACKOFF;
  }

  long timeLeft() {
    return Math.max(deadline - clock.getAsLong(), 0);
  }

  /** The options of an attempt that starts now, and tells the server its deadline. */
  CallOptions withDeadline() {
    return timeout == FOREVER.toNanos()
        ? CallOptions.DEFAULT
        : CallOptions.DEFAULT.withDeadlineAfter(timeLeft(), TimeUnit.NANOSECONDS);
  }

  /** How long to wait before the next attempt. Throws the error if there is to be none. */
  long pauseAfter(RecalldException error) {
    long now = clock.getAsLong();
    if (retryUntil.isEmpty()) {
      retryUntil = OptionalLong.of(now + Math.min(retryTimeout, timeLeft() - SHORTEST_ATTEMPT));
    }
    long asked = nanos(error.retryAfter().orElse(Duration.ZERO));
    long pause = asked + ThreadLocalRandom.current().nextLong(backoff / 2, backoff);
    if (!error.isTransient() || pause >= retryUntil.getAsLong() - now) {
      throw error;
    }
    backoff = Math.min(backoff * 2, LONGEST_BACKOFF);
    return pause;
  }
}
