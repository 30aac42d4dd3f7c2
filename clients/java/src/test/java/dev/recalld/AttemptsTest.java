package dev.recalld;

import static java.time.Duration.ofSeconds;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import com.google.protobuf.Any;
import com.google.rpc.ErrorInfo;
import com.google.rpc.RetryInfo;
import com.google.rpc.Status;
import io.grpc.Status.Code;
import io.grpc.protobuf.StatusProto;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class AttemptsTest {
  @Test
  void retriesEndWithTheShorterTimeout() {
    var down = new RecalldException(Code.UNAVAILABLE, "down");
    assertEquals(4.5, secondsSpent(ofSeconds(Long.MAX_VALUE), ofSeconds(5), down), 0.6);
    assertEquals(4.5, secondsSpent(ofSeconds(5), ofSeconds(Long.MAX_VALUE), down), 0.6);
    assertEquals(0, secondsSpent(ofSeconds(5), Duration.ZERO, down));
  }

  @Test
  void aRateLimitIsWaitedOutButACapIsNot() {
    var advice = RetryInfo.newBuilder();
    advice.getRetryDelayBuilder().setSeconds(20);
    var limited = exhausted("ERROR_REASON_RATE_LIMITED", Any.pack(advice.build()));
    assertEquals(20, secondsSpent(ofSeconds(60), ofSeconds(30), limited), 0.1);
    var full = exhausted("ERROR_REASON_MEMORY_CAP_REACHED");
    assertEquals(0, secondsSpent(ofSeconds(60), ofSeconds(30), full));
  }

  @Test
  void anAbortedWriteIsNotRetried() {
    var erased = new RecalldException(Code.ABORTED, "erased");
    assertEquals(0, secondsSpent(ofSeconds(60), ofSeconds(30), erased));
  }

  private static RecalldException exhausted(String reason, Any... details) {
    var status = Status.newBuilder().setCode(Code.RESOURCE_EXHAUSTED.value());
    status.addDetails(Any.pack(ErrorInfo.newBuilder().setReason(reason).build()));
    for (Any detail : details) {
      status.addDetails(detail);
    }
    return RecalldException.from(StatusProto.toStatusException(status.build()), "");
  }

  private static double secondsSpent(
      Duration timeout, Duration retryTimeout, RecalldException error) {
    var clock = new AtomicLong();
    var attempts = new Attempts(timeout, retryTimeout, clock::get);
    try {
      while (true) {
        clock.addAndGet(attempts.pauseAfter(error));
      }
    } catch (RecalldException last) {
      assertSame(error, last);
      return clock.get() / 1e9;
    }
  }
}
