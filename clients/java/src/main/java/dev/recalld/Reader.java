package dev.recalld;

import com.google.protobuf.Message;
import io.grpc.MethodDescriptor;
import java.util.List;

/** Items that arrive bit by bit, and the request that carries on from the last of them. */
interface Reader<Q extends Message, R, T> {
  MethodDescriptor<Q, R> method();

  /** Whether the client's timeout bounds the wait for each further batch. */
  default boolean hasDeadline() {
    return true;
  }

  /** Changes whenever a reply brought something new. */
  long position();

  /** The request for all that hasn't arrived yet. */
  Q nextRequest();

  /** The items that this reply completes. */
  List<T> feed(R reply);

  /** Called when the RPC has ended well: the last items. */
  List<T> finish();
}
