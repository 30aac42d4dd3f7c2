package dev.recalld;

import io.grpc.CallOptions;
import io.grpc.MethodDescriptor;
import io.grpc.Status.Code;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** One attempt at an RPC of any kind: on the wire, each is a stream both ways. */
final class Call<Q, R> implements AutoCloseable {
  private final BlockingClientCall<Q, R> call;
  private final String address;
  private boolean sending = true;

  Call(Transport transport, MethodDescriptor<Q, R> method, CallOptions options) {
    var streaming = method.toBuilder().setType(MethodDescriptor.MethodType.BIDI_STREAMING).build();
    call = ClientCalls.blockingBidiStreamingCall(transport.channel(), streaming, options);
    address = transport.address();
  }

  /** Waits until the server takes the request. False if it has ended the call. */
  boolean send(Q request, Attempts attempts) {
    return translated(() -> call.write(request, attempts.timeLeft(), TimeUnit.NANOSECONDS));
  }

  /** Ends the requests, and waits for the next reply. Null when the call has ended well. */
  R receive(Attempts attempts) {
    if (sending) {
      sending = false;
      call.halfClose();
    }
    return translated(() -> call.read(attempts.timeLeft(), TimeUnit.NANOSECONDS));
  }

  List<R> receiveAll(Attempts attempts) {
    List<R> replies = new ArrayList<>();
    for (R reply = receive(attempts); reply != null; reply = receive(attempts)) {
      replies.add(reply);
    }
    return replies;
  }

  @Override
  public void close() {
    call.cancel("the caller stopped reading", null);
  }

  private interface Step<T> {
    T run() throws StatusException, InterruptedException, TimeoutException;
  }

  private <T> T translated(Step<T> step) {
    try {
      return step.run();
    } catch (StatusException failure) {
      throw RecalldException.from(failure, address);
    } catch (InterruptedException interrupted) {
      throw RecalldException.interrupted();
    } catch (TimeoutException late) {
      throw new RecalldException(Code.DEADLINE_EXCEEDED, "no answer came in time");
    }
  }
}
