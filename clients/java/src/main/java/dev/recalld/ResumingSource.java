package dev.recalld;

import com.google.protobuf.Message;
import io.grpc.CallOptions;
import java.util.List;

/** Runs a reader's stream to its end, opening it again whenever it breaks. */
final class ResumingSource<Q extends Message, R, T> implements Results.Source<T> {
  private final Transport transport;
  private final Reader<Q, R, T> reader;
  private Call<Q, R> call;
  private boolean ended;

  ResumingSource(Transport transport, Reader<Q, R, T> reader) {
    this.transport = transport;
    this.reader = reader;
  }

  @Override
  public List<T> fetch() {
    if (ended) {
      return null;
    }
    // The time starts here, so a slow consumer uses none of it.
    Attempts attempts = transport.attempts(reader.hasDeadline());
    long position = reader.position();
    for (R reply = receive(attempts); reply != null; reply = receive(attempts)) {
      List<T> items = reader.feed(reply);
      if (reader.position() != position) {
        return items;
      }
    }
    ended = true;
    return reader.finish();
  }

  private R receive(Attempts attempts) {
    while (true) {
      try {
        if (call == null) {
          Q request = transport.prepare(reader.nextRequest());
          call = new Call<>(transport, reader.method(), CallOptions.DEFAULT);
          call.send(request, attempts);
        }
        return call.receive(attempts);
      } catch (RecalldException error) {
        cancel();
        transport.pauseAfter(error, attempts);
      }
    }
  }

  @Override
  public void cancel() {
    if (call != null) {
      call.close();
      call = null;
    }
  }
}
