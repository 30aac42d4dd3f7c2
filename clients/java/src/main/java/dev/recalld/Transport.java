package dev.recalld;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import io.grpc.Channel;
import io.grpc.ClientInterceptors;
import io.grpc.Context;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status.Code;
import io.grpc.stub.MetadataUtils;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Sends any request: its defaults, one attempt, and attempts until one succeeds. */
record Transport(
    ManagedChannel connection, String address, int maxMessageBytes, CallSettings settings) {
  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  Channel channel() {
    var headers = new Metadata();
    if (!settings.apiKey().isEmpty()) {
      headers.put(AUTHORIZATION, "Bearer " + settings.apiKey());
    }
    return ClientInterceptors.intercept(
        connection, MetadataUtils.newAttachHeadersInterceptor(headers));
  }

  Attempts attempts(boolean hasDeadline) {
    return new Attempts(
        hasDeadline ? settings.timeout() : Attempts.FOREVER,
        settings.retryTimeout(),
        System::nanoTime);
  }

  /** The request as it is to be sent in every attempt. */
  <Q extends Message> Q prepare(Q request) {
    Q filled = settings.fill(request);
    checkText("request", filled);
    if (filled.getSerializedSize() > maxMessageBytes) {
      throw new RecalldException(
          Code.RESOURCE_EXHAUSTED,
          "the request has "
              + filled.getSerializedSize()
              + " bytes, and maxMessageBytes is "
              + maxMessageBytes);
    }
    return filled;
  }

  /** Protobuf would silently send half a surrogate pair as "?". */
  private static void checkText(String name, Object value) {
    if (value instanceof String text) {
      if (text.codePoints()
          .anyMatch(c -> Character.MIN_SURROGATE <= c && c <= Character.MAX_SURROGATE)) {
        throw RecalldException.invalid(name, "holds half a surrogate pair, which is not text");
      }
    } else if (value instanceof List<?> items) {
      items.forEach(item -> checkText(name, item));
    } else if (value instanceof Message message) {
      message
          .getAllFields()
          .forEach(
              (field, item) -> {
                if (field.getType() != FieldDescriptor.Type.FLOAT) {
                  checkText(field.getName(), item);
                }
              });
    }
  }

  <Q extends Message, R> R call(MethodDescriptor<Q, R> method, Q request) {
    return only(batches(method, request));
  }

  static <R> R only(List<R> replies) {
    if (replies.size() != 1) {
      throw new RecalldException(Code.INTERNAL, "the server sent " + replies.size() + " replies");
    }
    return replies.get(0);
  }

  /** All the batches of one attempt, so that a retry never mixes two answers. */
  <Q extends Message, R> List<R> batches(MethodDescriptor<Q, R> method, Q request) {
    Q prepared = prepare(request);
    Attempts attempts = attempts(true);
    while (true) {
      try (var call = new Call<>(this, method, attempts.withDeadline())) {
        call.send(prepared, attempts);
        return call.receiveAll(attempts);
      } catch (RecalldException error) {
        pauseAfter(error, attempts);
      }
    }
  }

  /** Waits until the next attempt is due. Throws the error if there is to be none. */
  void pauseAfter(RecalldException error, Attempts attempts) {
    if (connection.isShutdown()) {
      throw new RecalldException(Code.CANCELLED, "the client is closed");
    }
    if (Thread.currentThread().isInterrupted() || Context.current().isCancelled()) {
      throw error;
    }
    try {
      TimeUnit.NANOSECONDS.sleep(attempts.pauseAfter(error));
    } catch (InterruptedException interrupted) {
      throw RecalldException.interrupted();
    }
    // gRPC's own pauses between connections grow to two minutes.
    connection.resetConnectBackoff();
  }
}
