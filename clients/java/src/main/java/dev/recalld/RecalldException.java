package dev.recalld;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.ErrorInfo;
import com.google.rpc.RetryInfo;
import dev.recalld.v1.ErrorReason;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.Status.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** A call failed: on the server, on the way, or before anything was sent. */
public final class RecalldException extends RuntimeException {
  private static final long serialVersionUID = 1L;
  private static final Metadata.Key<byte[]> DETAILS =
      Metadata.Key.of("grpc-status-details-bin", Metadata.BINARY_BYTE_MARSHALLER);

  private final Code code;
  private final ErrorReason reason;
  private final HashMap<String, String> details;
  private final Duration retryAfter;

  RecalldException(Code code, String message) {
    this(code, ErrorReason.ERROR_REASON_UNSPECIFIED, message, Map.of(), null);
  }

  private RecalldException(
      Code code,
      ErrorReason reason,
      String message,
      Map<String, String> details,
      Duration retryAfter) {
    super(message + " (" + (reason == ErrorReason.ERROR_REASON_UNSPECIFIED ? code : reason) + ")");
    this.code = code;
    this.reason = reason;
    this.details = new HashMap<>(details);
    this.retryAfter = retryAfter;
  }

  /** The gRPC status code. After DEADLINE_EXCEEDED, a write may still have been committed. */
  public Code code() {
    return code;
  }

  /**
   * Why the call failed. ERROR_REASON_UNSPECIFIED when the failure came from the network or a
   * proxy, and UNRECOGNIZED for a reason that is newer than this library.
   */
  public ErrorReason reason() {
    return reason;
  }

  /** May hold "field", "limit" and "value". */
  public Map<String, String> details() {
    return Map.copyOf(details);
  }

  /** How long the server asked the caller to wait, if it did. */
  public Optional<Duration> retryAfter() {
    return Optional.ofNullable(retryAfter);
  }

  boolean isTransient() {
    return switch (code) {
      case UNAVAILABLE -> true;
      case RESOURCE_EXHAUSTED ->
          retryAfter != null || reason == ErrorReason.ERROR_REASON_RATE_LIMITED;
      // A stopping server or a proxy cancelled the stream.
      case CANCELLED -> reason == ErrorReason.ERROR_REASON_UNSPECIFIED;
      default -> false;
    };
  }

  static RecalldException invalid(String field, String problem) {
    return new RecalldException(
        Code.INVALID_ARGUMENT,
        ErrorReason.ERROR_REASON_INVALID_FIELD,
        field + " " + problem,
        Map.of("field", field),
        null);
  }

  static RecalldException changed(String what) {
    return new RecalldException(
        Code.ABORTED,
        ErrorReason.ERROR_REASON_CHANGED_DURING_READ,
        what + ": read it again",
        Map.of(),
        null);
  }

  static RecalldException interrupted() {
    Thread.currentThread().interrupt();
    return new RecalldException(Code.CANCELLED, "the thread was interrupted");
  }

  static RecalldException from(Exception failure, String address) {
    Status status = Status.fromThrowable(failure);
    Metadata trailers = Status.trailersFromThrowable(failure);
    byte[] encoded = trailers == null ? null : trailers.get(DETAILS);
    ErrorInfo info = ErrorInfo.getDefaultInstance();
    Duration retryAfter = null;
    try {
      for (Any detail :
          com.google.rpc.Status.parseFrom(encoded == null ? new byte[0] : encoded)
              .getDetailsList()) {
        if (detail.is(ErrorInfo.class)) {
          info = detail.unpack(ErrorInfo.class);
        } else if (detail.is(RetryInfo.class)) {
          var delay = detail.unpack(RetryInfo.class).getRetryDelay();
          retryAfter = Duration.ofSeconds(delay.getSeconds(), delay.getNanos());
        }
      }
    } catch (InvalidProtocolBufferException malformed) {
      // A proxy's own trailer must not hide the code and the message.
      failure.addSuppressed(malformed);
    }
    Code code = status.getCode();
    String message = Objects.requireNonNullElse(status.getDescription(), "the call failed");
    if (info.getReason().isEmpty() && isBrokenConnection(status, message)) {
      String cause = status.getCause() == null ? "" : ": " + status.getCause().getMessage();
      code = Code.UNAVAILABLE;
      message = "can't reach recalld at " + address + ": " + message + cause;
    }
    var error =
        new RecalldException(
            code, reasonNamed(info.getReason()), message, info.getMetadataMap(), retryAfter);
    error.initCause(failure);
    return error;
  }

  private static boolean isBrokenConnection(Status status, String message) {
    return switch (status.getCode()) {
      case UNAVAILABLE -> true;
      case UNKNOWN -> status.getCause() instanceof IOException;
      case INTERNAL ->
          message.contains("RST_STREAM")
              || message.contains("end-of-stream mid-frame")
              || message.contains("unexpected EOS");
      default -> false;
    };
  }

  private static ErrorReason reasonNamed(String name) {
    try {
      return name.isEmpty() ? ErrorReason.ERROR_REASON_UNSPECIFIED : ErrorReason.valueOf(name);
    } catch (IllegalArgumentException unknown) {
      return ErrorReason.UNRECOGNIZED;
    }
  }
}
